"""Stores a Template's ledger in the operator's namespace, where no tenant can forge it."""

from pydantic import ValidationError

from activities.runtime.failure import Superseded
from activities.runtime.toolbox import Toolbox
from activities.store.packed_secret import PackedSecret
from crds import names
from crds.base import Json
from crds.refs import Subject
from kube.errors import Conflict
from rollouts.ledger import Ledger, Step

# Asking for the version alone is one more request, which pays from about this many instances.
_LARGE_FLEET = 200


class LedgerStore:
    """Its methods raise KubeError."""

    def __init__(self, tools: Toolbox, template: Subject) -> None:
        name = names.revisions_name(template.uid)
        self._secret = PackedSecret(tools, name, names.REVISIONS_LABEL, template)
        self._cache, self._uid = tools.ledgers, template.uid
        self._stored: Json | None = None

    async def load(self) -> Ledger | None:
        """A ledger that is damaged counts as lost."""
        self._stored = await self._secret.read()
        try:
            ledger = Ledger.model_validate(_upgraded(self._stored)) if self._stored else None
        except ValidationError:
            return None
        self._remember(ledger)
        return ledger

    async def peek(self) -> Ledger | None:
        """Returns the current ledger, which may be shared, and must be neither changed nor saved.

        So a pass costs the same however many instances the Template has.
        """
        if self._uid in self._cache:
            current = await self._secret.read_version()
            version, ledger = self._cache.get(self._uid, (None, None))
            if version == current:
                return ledger
        return await self.load()

    async def save(self, ledger: Ledger) -> None:
        """Raises Superseded if someone has written it since `load`."""
        if (content := ledger.model_dump(mode="json")) != self._stored:
            try:
                await self._secret.write(content)
            except Conflict:
                raise Superseded("another writer changed the Template's revisions") from None
            self._stored = content
            self._remember(ledger)

    def _remember(self, ledger: Ledger | None) -> None:
        if ledger and ledger.progress and ledger.progress.status.total >= _LARGE_FLEET:
            self._cache[self._uid] = self._secret.version, ledger
        else:
            self._cache.pop(self._uid, None)


def _upgraded(stored: Json) -> Json:
    """Version 0.2.0 has stored which wait of a stage it was in, which now follows from the rest."""
    progress = stored.get("progress") or {}
    if progress.get("task") in ("await_approval", "soak_stage"):
        return stored | {"progress": progress | {"task": Step.STAGES}}
    return stored
