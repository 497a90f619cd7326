"""What Temporal's UI shows of an instance: search attributes and the current details."""

from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

from temporalio import workflow
from temporalio.common import SearchAttributeKey

from activities.runtime.contracts.instances import Failed, PendingDelete
from crds.refs import Subject
from workflows.attribute_names import ATTRIBUTE_NAMES
from workflows.cleanup import Cleanup
from workflows.markdown import as_text
from workflows.state import InstanceState

SEARCH_ATTRIBUTES = tuple(map(SearchAttributeKey.for_keyword, ATTRIBUTE_NAMES))
NAMESPACE, INSTANCE, TEMPLATE, STAGE = SEARCH_ATTRIBUTES

POSITION = "whereabouts"  # The query's released name.

_DELETES_SHOWN = 20


class Stage(StrEnum):
    ACTIVE = "Active"
    POLLING = "Polling"
    WAITING = "Waiting"
    FAILING = "Failing"
    CLEANING = "Cleaning"
    BLOCKED = "Blocked"
    ENDED = "Ended"


@dataclass(frozen=True)
class Position:
    """The current step and the next timer, which `template-operator status` asks for."""

    step: str
    next_at: float | None


class Display:
    def __init__(self, state: InstanceState) -> None:
        self.step = "Starting"
        self._next_at: float | None = None
        self._state = state
        if state.version < 2:  # Those runs went by the server's word.
            known = workflow.info().typed_search_attributes
            state.attributes = {k.name: v for k in SEARCH_ATTRIBUTES if (v := known.get(k))}
        workflow.set_query_handler(POSITION, lambda: Position(self.step, self._next_at))

    def working(self, step: str) -> str:
        self.step, self._next_at = step, None
        workflow.set_current_details(f"**Step:** {step}")
        return step

    def waiting(self, cleanup: Cleanup, next_at: float | None) -> None:
        last, pending = self._state.last, cleanup.pending_deletes
        stage, self.step = self._stage(cleanup)
        self._next_at = next_at
        parts = [f"**Step:** {self.step}"]
        if stage == Stage.FAILING and isinstance(last, Failed):
            parts.append(f"**Problem:** {as_text(f'{last.reason}: {last.message}')}")
        elif (obstacle := self._state.obstacle) and not cleanup.running:
            label = "Problem" if obstacle.has_failed else "Obstacle"
            parts.append(f"**{label}:** {as_text(f'{obstacle.reason}: {obstacle.message}')}")
        if pending:
            parts.append("\n".join(map(_delete_line, pending[:_DELETES_SHOWN])))
            if len(pending) > _DELETES_SHOWN:
                parts.append(f"and {len(pending) - _DELETES_SHOWN} more")
            parts.append("The pending activity shows the attempts and the next retry.")
        if next_at is not None:
            parts.append(f"**Next look:** {datetime.fromtimestamp(next_at, UTC):%F %T} UTC")
        workflow.set_current_details("\n\n".join(parts))
        if self._state.indexed:
            self._set(attributes(self._state.subject, last.template if last else "", stage))

    def ended(self) -> None:
        """A closed run keeps its attributes, and would stay in the list of blocked cleanups."""
        if self._state.attributes.get(STAGE.name) == Stage.BLOCKED:
            self._set({STAGE: Stage.ENDED.value})

    def _stage(self, cleanup: Cleanup) -> tuple[Stage, str]:
        what = "all objects" if cleanup.finalizing else "orphans"
        if any(pending.blocked for pending in cleanup.pending_deletes):
            return Stage.BLOCKED, f"Blocked while deleting {what}"
        if cleanup.running:
            return Stage.CLEANING, f"Deleting {what}"
        if failures := self._state.schedule.failures:
            return Stage.FAILING, f"Waiting to retry after attempt {failures}"
        if obstacle := self._state.obstacle:
            stage = Stage.FAILING if obstacle.has_failed else Stage.WAITING
            return stage, f"Waiting for {obstacle.awaited}"
        if self._state.outputs_pending:
            return Stage.POLLING, "Polling for outputs"
        return Stage.ACTIVE, "Waiting for changes"

    def _set(self, wanted: dict[SearchAttributeKey[str], str]) -> None:
        """Sends only what has changed, since each update is an event in the history."""
        known = self._state.attributes
        if changes := {key: value for key, value in wanted.items() if known.get(key.name) != value}:
            workflow.upsert_search_attributes([key.value_set(changes[key]) for key in changes])
            known.update({key.name: value for key, value in changes.items()})


def attributes(subject: Subject, template: str, stage: Stage) -> dict[SearchAttributeKey[str], str]:
    values = (subject.namespace, subject.name, template[:255], stage.value)
    return {key: value for key, value in zip(SEARCH_ATTRIBUTES, values, strict=True) if value}


def _delete_line(pending: PendingDelete) -> str:
    state = "is blocked" if pending.blocked else "is going"
    return f"- {as_text(str(pending.ref))} {state}: {as_text(pending.obstacle)}"
