"""Reads workflows from synchronous code. Each method takes a live Template or instance."""

import asyncio

from temporalio.api.sdk.v1 import WorkflowMetadata
from temporalio.client import Client

from tests.support.temporal_view import workflow_id
from workflows.signals import CURRENT_STEP


def events_of(history, kind):
    """`kind` is as in `timer_fired`."""
    return [event for event in history.events if event.HasField(f"{kind}_event_attributes")]


class Temporal:
    def __init__(self, address):
        self.client = asyncio.run(Client.connect(address))

    def describe(self, obj):
        return asyncio.run(self._handle(obj).describe())

    def pending(self, obj):
        return self.describe(obj).raw_description.pending_activities

    def history(self, obj, run_id=None):
        return asyncio.run(self._handle(obj, run_id).fetch_history())

    def step(self, obj):
        return asyncio.run(self._handle(obj).query(CURRENT_STEP))

    def details(self, obj):
        """The Markdown that the UI shows as the current details."""
        query = self._handle(obj).query(
            "__temporal_workflow_metadata", result_type=WorkflowMetadata
        )
        return asyncio.run(query).current_details

    def search(self, query):
        async def ids():
            return {found.id async for found in self.client.list_workflows(query)}

        return asyncio.run(ids())

    def _handle(self, obj, run_id=None):
        id_ = obj if isinstance(obj, str) else workflow_id(obj)
        return self.client.get_workflow_handle(id_, run_id=run_id)
