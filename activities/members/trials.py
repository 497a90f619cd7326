"""Gives the preflight of a set the instance that a member would have on a revision."""

from dataclasses import dataclass

from activities.members.contents import Contents
from activities.members.open_set import OpenSet, place_of
from activities.plan.trials import Standing
from activities.read.template import permitted_template
from activities.runtime.failure import Failure
from activities.store.instance import Instance
from crds.base import Json
from crds.template import Template
from objects.set_marks import set_of, stamp_of
from rollouts.ledger import Ledger
from sets.instances import as_patched, instance_for
from sets.members import MemberError, Namespace


@dataclass(frozen=True)
class SetTrials:
    the_set: OpenSet
    contents: Contents
    ledger: Ledger
    revision: int
    needs_namespaces = True

    def standing_of(self, raw: Json, namespace: Namespace) -> Standing | None:
        members = self.the_set.generators.members_in(namespace.name, namespace)
        is_member = place_of(raw) in members and set_of(raw) == str(self.the_set.subject)
        return Standing() if is_member else None

    async def inputs(
        self, raw: Json, namespace: Namespace, *, on_stable: bool
    ) -> tuple[Instance, Template]:
        the_set, number = self.the_set, self.ledger.stable if on_stable else self.revision
        member = the_set.generators.members_in(namespace.name, namespace)[place_of(raw)]
        try:
            content = await self.contents.revision(self.ledger, number)
            wanted = instance_for(the_set.subject, content, member, stamp_of(raw))
        except MemberError as error:
            raise Failure(error.reason, str(error)) from None
        instance = Instance(as_patched(raw, wanted))
        return instance, await permitted_template(the_set.tools, instance)
