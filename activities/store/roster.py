"""Stores a set's roster in the operator's namespace, where nobody can forge an approval."""

from pydantic import ValidationError

from activities.runtime.failure import Superseded
from activities.runtime.toolbox import Toolbox
from activities.store.packed_secret import PackedSecret
from crds import names
from crds.base import Json
from crds.refs import Subject
from kube.errors import Conflict
from sets.roster import Roster


class RosterStore:
    """Its methods raise KubeError. It has the label of the set's revisions, and goes with them."""

    def __init__(self, tools: Toolbox, the_set: Subject) -> None:
        name = names.roster_name(the_set.uid)
        self._secret = PackedSecret(tools, name, names.REVISIONS_LABEL, the_set)
        self._stored: Json | None = None

    async def load(self) -> Roster | None:
        """A roster that is damaged counts as lost."""
        self._stored = await self._secret.read()
        try:
            return Roster.model_validate(self._stored) if self._stored else None
        except ValidationError:
            return None

    async def save(self, roster: Roster) -> None:
        """Raises Superseded if someone has written it since `load`."""
        if (content := roster.model_dump(mode="json")) != self._stored:
            try:
                await self._secret.write(content)
            except Conflict:
                raise Superseded("another writer changed the set's roster") from None
            self._stored = content
