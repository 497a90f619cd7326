"""Follows a change from the files to the instances that it reaches through others."""

from dataclasses import dataclass, replace

from activities.runtime.concurrency import each
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from crds.conditions import Reason
from crds.names import MAX_NESTING
from crds.refs import Identity, ObjectRef
from crds.template import Template
from kube.client import Client
from template_operator import terminal
from template_operator.errors import CommandError
from template_operator.preview.client import MissingRight, PreviewClient
from template_operator.preview.effects import Verb
from template_operator.preview.instance import Preview, preview_instance
from template_operator.preview.proposal import Affected, Proposal, users_of
from template_operator.preview.secrecy import Ancestry

# Each level may be previewed once for its own Template, for its parent, and after a conflict.
_MOST_ROUNDS = 4 * MAX_NESTING

_Key = tuple[str, bool]
"""A key is an instance and whether it stays. One that changes parents is removed and added."""


@dataclass(frozen=True)
class _Job:
    """Holds all that a preview depends on. The preview is made again when any of this changes."""

    affected: Affected
    template: Template | None
    vacated: frozenset[Identity]


class Cascade:
    """`lister` finds a Template's instances, and never passes over a missing right."""

    def __init__(
        self, tools: Toolbox, lister: Client, proposal: Proposal, trust_is_known: bool
    ) -> None:
        self._tools = tools
        self._lister = lister
        self._proposal = proposal
        self._trust_is_known = trust_is_known
        self._ancestry = Ancestry(tools)
        self._users: dict[ObjectRef, list[Affected]] = {}
        self._vacated: dict[_Key, frozenset[Identity]] = {}
        self._jobs: dict[_Key, _Job] = {}
        self._previews: dict[_Key, Preview] = {}

    async def previews(self) -> list[Preview]:
        roots = [await self._with_ancestry(one) for one in self._proposal.instances]
        for _ in range(_MOST_ROUNDS):
            jobs = await self._next_jobs(roots)
            if jobs == self._jobs and not self._retry_conflicts():
                return [self._previews[key] for key in sorted(jobs)]
            due = [key for key, job in jobs.items() if job != self._jobs.get(key)]
            made = await each([jobs[key] for key in due], self._preview)
            previews = self._previews | dict(zip(due, made, strict=True))
            self._jobs, self._previews = jobs, {key: previews[key] for key in jobs}
        raise CommandError("the instances keep changing each other, so there is no end to show")

    async def _next_jobs(self, roots: list[Affected]) -> dict[_Key, _Job]:
        """What a parent renders for a child wins over what the child is now."""
        templates, reached = dict(self._proposal.templates), {_key(one): one for one in roots}
        secrets: dict[ObjectRef, tuple[str, ...]] = {}
        for preview in self._previews.values():
            for ref, template in preview.offspring.templates.items():
                templates[ref], secrets[ref] = template, preview.offspring.secrets
                for user in await self._users_of(ref, template):
                    reached.setdefault(_key(user), replace(user, via=preview.subject))
        children = [one for done in self._previews.values() for one in done.offspring.children]
        for child in children:
            reached.pop((_key(child)[0], True), None)
        jobs = {}
        for key, one in (reached | {_key(child): child for child in children}).items():
            ref = one.proposed.template_ref
            affected = replace(one, secrets=one.secrets + secrets.get(ref, ()))
            jobs[key] = _Job(affected, templates.get(ref), self._vacated.get(key, frozenset()))
        return jobs

    def _retry_conflicts(self) -> bool:
        """An instance that conflicts with another is tried again once the deletes are known."""
        effects = (effect for preview in self._previews.values() for effect in preview.effects)
        deleted = frozenset(one.ref.identity for one in effects if one.verb == Verb.DELETE)
        retried = {
            key: deleted | self._jobs[key].vacated
            for key, preview in self._previews.items()
            if preview.reason == Reason.OWNERSHIP_CONFLICT and deleted - self._jobs[key].vacated
        }
        self._vacated |= retried
        return bool(retried)

    async def _preview(self, job: _Job) -> Preview:
        assert isinstance(self._tools.kube, PreviewClient)
        tools = replace(self._tools, kube=replace(self._tools.kube, vacated=job.vacated))
        affected, instance = job.affected, job.affected.proposed
        proposal = Proposal({instance.template_ref: job.template} if job.template else {}, [])
        try:
            return await preview_instance(tools, proposal, affected, self._trust_is_known)
        except MissingRight as error:
            if affected.via is None:
                raise
            # Whoever may change a parent need not have rights wherever its children write.
            return Preview(instance.subject, reason="Skipped", message=str(error), via=affected.via)

    async def _users_of(self, ref: ObjectRef, template: Template) -> list[Affected]:
        if ref not in self._users:
            try:
                found = await users_of(self._lister, {ref: template})
            except MissingRight as error:
                terminal.tell(f"note: the instances of {ref} are skipped: {error}")
                found = []
            users = (Affected(one, one) for one in map(Instance, found))
            self._users[ref] = [await self._with_ancestry(user) for user in users]
        return self._users[ref]

    async def _with_ancestry(self, affected: Affected) -> Affected:
        if affected.live is None:
            return affected
        return replace(affected, secrets=await self._ancestry.secrets_of(affected.live.raw))


def _key(affected: Affected) -> _Key:
    return str(affected.proposed.subject), not affected.is_removed
