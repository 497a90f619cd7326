"""What Temporal's UI shows of an instance: search attributes and the current details."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

from temporalio import workflow
from temporalio.common import SearchAttributeKey

from activities.contracts import Leftover, Subject

NAMESPACE = SearchAttributeKey.for_keyword("InstanceNamespace")
INSTANCE = SearchAttributeKey.for_keyword("InstanceName")
TEMPLATE = SearchAttributeKey.for_keyword("InstanceTemplate")
STAGE = SearchAttributeKey.for_keyword("InstanceStage")
SEARCH_ATTRIBUTES = (NAMESPACE, INSTANCE, TEMPLATE, STAGE)

WHEREABOUTS = "whereabouts"

_LEFTOVERS_SHOWN = 20


class Stage(StrEnum):
    ACTIVE = "Active"
    POLLING = "Polling"
    FAILING = "Failing"
    CLEANING = "Cleaning"
    BLOCKED = "Blocked"
    ENDED = "Ended"


@dataclass(frozen=True)
class Whereabouts:
    """The answer to the query that `template-operator status` makes."""

    step: str
    next_at: float | None


class Display:
    def __init__(self, subject: Subject) -> None:
        self.step = "Starting"
        self._next_at: float | None = None
        self._subject = subject
        workflow.set_query_handler(WHEREABOUTS, lambda: Whereabouts(self.step, self._next_at))

    def working(self, step: str) -> str:
        self.step, self._next_at = step, None
        workflow.set_current_details(f"**Step:** {step}")
        return step

    def waiting(
        self, step: str, problem: str, leftovers: Sequence[Leftover], next_at: float | None
    ) -> None:
        self.step, self._next_at = step, next_at
        parts = [f"**Step:** {step}"]
        if problem:
            parts.append(f"**Problem:** {_as_text(problem)}")
        if leftovers:
            parts.append("\n".join(map(_leftover_line, leftovers[:_LEFTOVERS_SHOWN])))
            if len(leftovers) > _LEFTOVERS_SHOWN:
                parts.append(f"and {len(leftovers) - _LEFTOVERS_SHOWN} more")
            parts.append("The pending activity shows the attempts and the next retry.")
        if next_at is not None:
            parts.append(f"**Next look:** {datetime.fromtimestamp(next_at, UTC):%F %T} UTC")
        workflow.set_current_details("\n\n".join(parts))

    def index(self, stage: Stage, template: str) -> None:
        """Each update is an event and a write to the visibility store, so only changes go."""
        current = workflow.info().typed_search_attributes
        wanted = attributes(self._subject, template, stage)
        if changes := [key.value_set(value) for key, value in wanted if current.get(key) != value]:
            workflow.upsert_search_attributes(changes)

    def ended(self) -> None:
        """A closed run keeps its attributes, and would stay in the list of blocked cleanups."""
        if workflow.info().typed_search_attributes.get(STAGE) == Stage.BLOCKED:
            workflow.upsert_search_attributes([STAGE.value_set(Stage.ENDED.value)])


def attributes(
    subject: Subject, template: str, stage: Stage
) -> list[tuple[SearchAttributeKey[str], str]]:
    values = (subject.namespace, subject.name, template[:255], stage.value)
    return [(key, value) for key, value in zip(SEARCH_ATTRIBUTES, values, strict=True) if value]


def _leftover_line(leftover: Leftover) -> str:
    state = "is blocked" if leftover.blocked else "is going"
    return f"- {_as_text(str(leftover.ref))} {state}: {_as_text(leftover.obstacle)}"


def _as_text(text: str) -> str:
    """In a code span, Markdown and HTML mean nothing."""
    return "`" + (" ".join(text.replace("`", "'").split()) or " ") + "`"
