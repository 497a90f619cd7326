"""Says where an instance's objects are, and with whose rights they are read and written."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

from activities.runtime.concurrency import each
from activities.runtime.failure import Failure, is_outage
from activities.runtime.toolbox import Toolbox
from activities.store.applied_as import sealed_record_of
from activities.store.instance import Instance
from activities.store.owners import find_owner
from crds import names
from crds.base import Json
from crds.conditions import Reason
from crds.instance import RenderedResource
from crds.principals import OPERATOR, TENANT, Principal
from crds.refs import INSTANCE, INSTANCE_SET, TEMPLATE, Identity, ObjectRef
from kube.client import Client, Selection
from kube.errors import Forbidden, KindNotServed, KubeError, is_missing_right
from objects.jobs import outcome_of
from objects.ownership import annotations_of, is_ours, is_owned, is_terminating
from objects.set_marks import set_of

# A list by label makes the API server read every object of the kind.
_WORTH_A_LIST = 50
# Kubernetes makes these by itself, and may be quicker than the pass that made the Namespace.
_IN_EVERY_NAMESPACE = {("", "ServiceAccount", "default"), ("", "ConfigMap", "kube-root-ca.crt")}
_WAYS_OUT = "Give the Template spec.applyAs, move it, or extend --trusted-namespaces"


class Owned(NamedTuple):
    """Pairs an entry of the inventory with its live object."""

    entry: RenderedResource
    live: Json | None
    """This is None if the object is gone, is no longer the instance's, or could not be read."""
    error: KubeError | None = None

    @property
    def outcome(self) -> str | None:
        """Tells how a Job with a TTL has ended, even if the TTL has removed it since."""
        if self.live is None:
            return self.entry.outcome
        return outcome_of(self.live) if self.entry.render_digest else None


@dataclass(frozen=True)
class Target:
    """Every request for one of the instance's objects goes through its `kube`, and no other."""

    kube: Client
    owner: Instance
    principal: Principal
    tools: Toolbox

    @classmethod
    def of(cls, tools: Toolbox, owner: Instance, principal: Principal) -> Self:
        kube = tools.kube if principal == OPERATOR else tools.kube.writing_as(principal.user)
        return cls(kube, owner, principal, tools)

    @property
    def home(self) -> Client:
        """Gives the client for instances, Templates and namespaces, with the operator's rights."""
        return self.tools.kube

    async def of_child(self, child: Json) -> Self:
        """A child's objects are read as they were written, if its record says how."""
        record = await sealed_record_of(self.tools.seals, owner := Instance(child))
        return self.of(self.tools, owner, Principal(record.user) if record else self.principal)

    def may_reach(self, ref: ObjectRef) -> bool:
        return self.principal != TENANT or ref.namespace == self.owner.subject.namespace

    def require_in_scope(self, objects: Iterable[Json]) -> None:
        for ref in map(ObjectRef.of, objects):
            if names.is_operator_record(ref.api_version, ref.kind, ref.name):
                problem = "has a name that is kept for the operator's own Secrets; rename it"
            elif not self.may_reach(ref):
                problem = f"is outside the instance's namespace. {_WAYS_OUT}"
            elif self._would_gain_trust(ref):
                problem = f"would be trusted, unlike the Template that renders it. {_WAYS_OUT}"
            else:
                continue
            raise Failure(Reason.SCOPE_NOT_PERMITTED, f"{ref} {problem}")

    def _would_gain_trust(self, ref: ObjectRef) -> bool:
        is_own_kind = ref.group_kind in (INSTANCE, INSTANCE_SET, TEMPLATE)
        return is_own_kind and self.principal == TENANT and self.tools.trusts(ref.namespace)

    async def goes_with_namespace(self, namespace: str, error: KubeError) -> bool:
        """Tells whether the account was refused in a namespace that is terminating or gone.

        A namespace takes its RoleBindings along, and then all else that is in it.
        """
        if not (self.principal.account and namespace and is_missing_right(error)):
            return False
        live = await self.home.find(ObjectRef("v1", "Namespace", "", namespace))
        return live is None or is_terminating(live)

    def owns(self, live: Json) -> bool:
        entry = self.owner.inventory.get(ObjectRef.of(live))
        return is_owned(live, self.owner.subject, entry.uid if entry else None)

    async def objection_to_taking(self, live: Json) -> str:
        """Returns why the instance neither owns the object nor may adopt it, or an empty string."""
        if self.owns(live):
            return ""
        ref, subject = ObjectRef.of(live), str(self.owner.subject)
        if other := await find_owner(self.home, live):
            return f"{ref} belongs to {ObjectRef.of(other)}; rename it in one of the two"
        if ref.group_kind == INSTANCE and (the_set := set_of(live)):
            return f"{ref} belongs to {names.SET_KIND} {the_set}; rename it in one of the two"
        invitations = (names.INSTANCE_REF_ANNOTATION, names.RELEASED_BY_ANNOTATION)
        if self.tools.adopt_existing or subject in map(annotations_of(live).get, invitations):
            return ""
        if (*ref.group_kind, ref.name) in _IN_EVERY_NAMESPACE and await self._owns_home_of(ref):
            return ""
        return (
            f"{ref} exists and is not this instance's; to adopt it, annotate it"
            f" {names.INSTANCE_REF_ANNOTATION}={subject}"
        )

    async def _owns_home_of(self, ref: ObjectRef) -> bool:
        namespace = await self.home.find(ObjectRef("v1", "Namespace", "", ref.namespace))
        return namespace is not None and self.owns(namespace)

    async def read(self, entries: Sequence[RenderedResource]) -> list[Owned]:
        """Reads the entries' objects. One that the instance would take back counts as its own."""
        try:
            listed = await self.list_in_bulk([entry.ref for entry in entries])
        except KubeError as error:
            if is_outage(error):  # Reads by name would only fail one after the other.
                return [Owned(entry, None, error) for entry in entries]
            listed = {}

        async def read_one(entry: RenderedResource) -> Owned:
            try:
                live = listed.get(entry.ref.identity) or await self.kube.find(entry.ref)
            except KubeError as error:
                is_moot = await self.goes_with_namespace(entry.ref.namespace, error)
                return Owned(entry, None, None if is_moot else error)
            is_own = live is not None and is_ours(live, self.owner.subject, entry.uid)
            return Owned(entry, live if is_own else None)

        return await each(entries, read_one)

    async def read_all(self, entries: Sequence[RenderedResource]) -> list[Json]:
        """Returns the objects that exist. Raises the KubeError of any that can't be read."""
        found = await self.read(entries)
        for error in filter(None, (owned.error for owned in found)):
            raise error
        return [owned.live for owned in found if owned.live]

    async def list_in_bulk(self, refs: Sequence[ObjectRef]) -> dict[Identity, Json]:
        """Lists the instance's objects of each kind that `refs` has many of.

        This only saves requests. An object that the result lacks must still be read by name.
        """
        by_kind: dict[tuple[str, str], list[str]] = defaultdict(list)
        for ref in refs:
            by_kind[ref.api_version, ref.kind].append(ref.namespace)
        found: dict[Identity, Json] = {}
        for kind, namespaces in by_kind.items():
            if len(namespaces) >= _WORTH_A_LIST:
                namespace = namespaces[0] if len(set(namespaces)) == 1 else None
                with suppress(Forbidden, KindNotServed):
                    listed = await self.kube.list(Selection(*kind, namespace, self.selector))
                    found |= {ObjectRef.of(obj).identity: obj for obj in listed}
        return found

    @property
    def selector(self) -> str:
        return f"{names.INSTANCE_UID_LABEL}={self.owner.subject.uid}"
