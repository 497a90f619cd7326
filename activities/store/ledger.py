"""Stores the truth about a Template's revisions and its rollout, which its status only shows.

It is a Secret in the operator's namespace, so that no tenant can forge a revision or a turn.
"""

import secrets
from typing import Self

from pydantic import Field, ValidationError

from activities.runtime.contracts import Task
from activities.runtime.failure import Superseded
from activities.runtime.toolbox import Toolbox
from activities.store.conditions import timestamp
from activities.store.packed_secret import PackedSecret
from crds import names
from crds.base import Json, Model
from crds.refs import Subject
from crds.rollout import Phase, RevisionStatus, RolloutStatus, content_digest
from kube.errors import Conflict


def key_of(instance_uid: str) -> str:
    """Returns the random end of the UID, which keeps the ledger of a large fleet small."""
    return instance_uid[-12:]


class RevisionRecord(RevisionStatus):
    generation: int = 0
    parameters: list[str] = []


class Progress(Model):
    """Records one try at rolling a revision out. Instances are named by `key_of`."""

    id: str
    revision: int
    task: Task = Task.PREFLIGHT
    stages: list[tuple[str, list[str]]] = []
    stage: int = 0
    released: list[str] = []
    first_to_soak: list[str] = []
    """These were the first whose Pods the revision has replaced."""
    skipped: list[str] = []
    unhealthy_before: list[str] = []
    overdue: list[str] = []
    returning: list[str] = []
    """These must be healthy on the stable revision again."""
    warnings: list[str] = []
    """Preflight has found these things, which need an approval."""
    large_prunes: dict[str, str] = {}
    """For each instance, an approval has let the orphans with this digest go."""
    approvals: list[str] = []
    soak_since: float | None = None
    cause: str = ""
    """This says why the revision is refused."""
    status: RolloutStatus = Field(default_factory=RolloutStatus)
    """This is the status as of the last change of task."""

    @classmethod
    def of(cls, revision: int) -> Self:
        return cls(id=f"{revision}-{secrets.token_hex(3)}", revision=revision)


class Ledger(Model):
    generation: int = 0
    """This is the newest generation of the Template whose content has been recorded."""
    baseline: Json | None = None
    """A Template without a rollout has this content. It is stable once a rollout is added."""
    last_number: int = 0
    stable: int = 0
    revisions: list[RevisionRecord] = []
    turns: dict[str, int] = {}
    """Each instance that is not to run the stable revision has its own here."""
    progress: Progress | None = None
    revision_key: str = Field(default="", repr=False)
    """This encrypts the copies of the revisions. The Template's status shows it to its readers."""

    @classmethod
    def recovered(cls, status: RolloutStatus) -> Self:
        """Replaces a lost ledger. The stable revision stays so, and any newer one starts again."""
        revisions = [RevisionRecord(**each.model_dump()) for each in status.history]
        last = max(each.revision for each in revisions)
        return cls(last_number=last, stable=status.stable_revision, revisions=revisions)

    def record(self, number: int) -> RevisionRecord:
        return next(each for each in self.revisions if each.revision == number)

    def add(self, content: Json, generation: int, result: Phase) -> RevisionRecord:
        self.last_number += 1
        added = RevisionRecord(
            revision=self.last_number,
            digest=content_digest(content),
            created_at=timestamp(),
            result=result,
            generation=generation,
            parameters=parameters_in(content),
        )
        self.revisions.append(added)
        return added

    def adopt_baseline(self) -> None:
        """The first revision is stable at once."""
        if self.baseline is not None:
            self.stable = self.add(self.baseline, self.generation, Phase.COMPLETE).revision
            self.baseline = None

    def trim(self, limit: int) -> list[RevisionRecord]:
        """Drops the oldest revisions that are not in use, and returns them."""
        in_use = {self.stable, *self.turns.values(), self.progress and self.progress.revision}
        older = self.revisions[: max(len(self.revisions) - limit, 0)]
        dropped = [each for each in older if each.revision not in in_use]
        self.revisions = [each for each in self.revisions if each not in dropped]
        return dropped


def parameters_in(content: Json) -> list[str]:
    return [parameter["name"] for parameter in content.get("parameters", ())]


class LedgerStore:
    """Its methods raise KubeError."""

    def __init__(self, tools: Toolbox, template: Subject) -> None:
        name = names.revisions_name(template.uid)
        self._secret = PackedSecret(tools, name, names.REVISIONS_LABEL, template)
        self._stored: Json | None = None

    async def load(self) -> Ledger | None:
        self._stored = await self._secret.read()
        try:
            return Ledger.model_validate(self._stored) if self._stored else None
        except ValidationError:
            return None

    async def save(self, ledger: Ledger) -> None:
        """Raises Superseded if someone has written it since `load`."""
        if (content := ledger.model_dump(mode="json")) != self._stored:
            try:
                await self._secret.write(content)
            except Conflict:
                raise Superseded("another writer changed the Template's revisions") from None
            self._stored = content
