"""Every payload of a recorded history decodes, and loses nothing on the way."""

import json

import pytest

from activities.runtime.contracts import instances, rollouts, sets
from activities.runtime.contracts.step import Step
from crds.refs import Subject
from tests.histories import files
from workflows.instance_set import SET_WORKFLOW, SetState
from workflows.payloads import DATA_CONVERTER
from workflows.rollout import ROLLOUT_WORKFLOW
from workflows.signals import REPORT, PackedReport, SetSignal, Signal
from workflows.state import InstanceState

DEFINED = vars(instances) | vars(rollouts) | vars(sets)
STEPS = {each.name: each for each in DEFINED.values() if isinstance(each, Step)}
INPUTS = {
    "TemplateInstance": InstanceState,
    "Template": Subject,
    ROLLOUT_WORKFLOW: Subject,
    SET_WORKFLOW: SetState,
    rollouts.NOTIFICATION_WORKFLOW: rollouts.Notification,
}
CONVERTER = DATA_CONVERTER.payload_converter


def payloads(history):
    """Each with the type that today's code reads it as."""
    scheduled = {}
    is_set = (
        history.events[0].workflow_execution_started_event_attributes.workflow_type.name
        == SET_WORKFLOW
    )
    signal = SetSignal if is_set else Signal
    for event in history.events:
        kind = event.WhichOneof("attributes").removesuffix("_event_attributes")
        body = getattr(event, f"{kind}_event_attributes")
        if kind in ("workflow_execution_started", "workflow_execution_continued_as_new"):
            yield body.input.payloads[0], INPUTS[body.workflow_type.name]
        elif kind == "workflow_execution_signaled":
            yield body.input.payloads[0], PackedReport if body.signal_name == REPORT else signal
        elif kind == "activity_task_scheduled":
            step = scheduled[event.event_id] = STEPS[body.activity_type.name]
            yield body.input.payloads[0], step.request
        elif kind == "activity_task_completed":
            yield body.result.payloads[0], scheduled[body.scheduled_event_id].result
        elif kind == "marker_recorded" and "result" in body.details:
            step = STEPS[json.loads(body.details["data"].payloads[0].data)["activity_type"]]
            yield body.details["result"].payloads[0], step.result


def facts(value, path=""):
    """The values that are set, by their path."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from facts(item, f"{path}.{key}")
    elif value:
        yield path, value


@pytest.mark.parametrize("path", files.replayed(), ids=lambda path: path.stem)
def test_recorded_payloads_survive_a_round_trip(path):
    found = list(payloads(files.load(path)))
    assert found
    for payload, type_ in found:
        written = CONVERTER.to_payload(CONVERTER.from_payload(payload, type_))
        assert set(facts(json.loads(payload.data))) <= set(facts(json.loads(written.data)))
