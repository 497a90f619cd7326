"""Keeps the approval, soak, windows and metrics of each stage in step with the settings.

The members are dealt out to the stages once. While the stages keep their names, order and
selectors, an edit of any of those holds at once. After any other edit it is not certain
which stage is meant, so the gates that were recorded stay, and can only get stricter.
"""

from crds.base import seconds_in
from crds.rollout import LAST_STAGE, Rollout, Stage
from objects.digests import digest_of
from rollouts.ledger import Gate, Progress


def update_gates(progress: Progress, rollout: Rollout) -> None:
    names = [name for name, _ in progress.stages]
    if not progress.gates:
        progress.gates = [_first_gate(name, rollout) for name in names]
    dealt = [(name, gate.selection) for name, gate in zip(names, progress.gates, strict=True)]
    if dealt[:-1] == [(stage.name, _selection_of(stage)) for stage in rollout.stages]:
        progress.gates = [Gate(selection=selection) for _, selection in dealt]
    earliest, progress.gates[-1].windows = progress.stage, progress.gates[-1].windows or [None]
    for stage in rollout.stages:
        own = stage.name, _selection_of(stage)
        alike = [i for i, each in enumerate(dealt) if each[0] == own[0] or each[1] == own[1]]
        if own[1] not in (selection for _, selection in dealt):
            # It would take other members than any stage has, and those may be in any that is left.
            _tighten(progress.gates[earliest], stage, stage.name)
        for index in [dealt.index(own)] if own in dealt else alike:
            _tighten(progress.gates[index], stage, names[index])
            earliest = max(earliest, index + 1)


def _first_gate(name: str, rollout: Rollout) -> Gate:
    """Version 0.2.0 recorded no gates, so what a stage that is gone has demanded is not known."""
    if stage := rollout.stage(name):
        return Gate(selection=_selection_of(stage))
    return Gate(approvals=[] if name == LAST_STAGE else [f"stage/{name}"])


def _selection_of(stage: Stage) -> str:
    return digest_of(stage.model_dump(include={"selector", "namespace_selector", "count"}))[:10]


def _tighten(gate: Gate, stage: Stage, name: str) -> None:
    gate.soak = max(gate.soak, seconds_in(stage.soak))
    gate.windows += [stage.windows] * (stage.windows not in gate.windows)
    gate.analysis += [each for each in stage.analysis if each not in gate.analysis]
    if stage.approval and f"stage/{name}" not in gate.approvals:
        gate.approvals.append(f"stage/{name}")
