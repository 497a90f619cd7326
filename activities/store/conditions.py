"""Edits a list of conditions by Kubernetes' conventions."""

from crds.conditions import Condition, ConditionType, Reason, find_condition
from rendering.masking import plain_text


class Conditions:
    """Changes the list in place."""

    def __init__(self, conditions: list[Condition], generation: int | None, now: str) -> None:
        self._conditions = conditions
        self._now = now
        self._generation = generation

    def get(self, type_: ConditionType) -> Condition | None:
        return find_condition(self._conditions, type_)

    def failed(self, type_: ConditionType) -> Condition | None:
        condition = self.get(type_)
        return condition if condition and condition.status == "False" else None

    def set(
        self, type_: ConditionType, holds: bool | None, reason: Reason | str, message: str = ""
    ) -> None:
        condition = Condition(
            type=str(type_),
            status="Unknown" if holds is None else "True" if holds else "False",
            reason=str(reason),
            message=plain_text(message) if message else "",
            observed_generation=self._generation,
        )
        old = self.get(type_)
        if old and old.status == condition.status:
            condition.last_transition_time = old.last_transition_time
        condition.last_transition_time = condition.last_transition_time or self._now
        if old:
            self._conditions[self._conditions.index(old)] = condition
        else:
            self._conditions.append(condition)

    def drop(self, type_: ConditionType) -> None:
        if old := self.get(type_):
            self._conditions.remove(old)
