"""Finds instances by kubectl's rules for names and namespaces."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from activities.runtime.concurrency import each
from activities.store.instance import Instance
from crds.base import Json
from crds.names import API_VERSION, INSTANCE_KIND, TEMPLATE_KIND
from crds.refs import ObjectRef
from kube.client import Client, Selection
from kube.errors import Forbidden, KindNotServed
from template_operator.connections import connect_cluster
from template_operator.errors import CommandError
from template_operator.inspection.names import INSTANCE, namespace_name
from template_operator.inspection.sets import readable_sets

_ADVICE_FOR_THE_OPERATOR = ". Add the rule "


@dataclass(frozen=True)
class Scope:
    kubeconfig: str | None
    context: str | None
    namespace: str | None

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[tuple[Client, str]]:
        """The client, and the namespace that is meant."""
        if self.namespace:
            namespace_name(self.namespace)
        async with connect_cluster(self.kubeconfig, self.context) as kube:
            try:
                await kube.discovery.resource(API_VERSION, INSTANCE_KIND)
            except KindNotServed:
                raise CommandError(
                    f"the cluster at {kube.transport.credentials.server} has no {INSTANCE_KIND}"
                    " CRD; check --context, or install the operator"
                ) from None
            try:
                yield kube, self.namespace or kube.transport.credentials.namespace
            except Forbidden as error:
                raise CommandError(refusal(error)) from None


def refusal(error: Exception) -> str:
    """Leaves out the advice on the operator's role, since here it is the user who was refused."""
    return str(error).partition(_ADVICE_FOR_THE_OPERATOR)[0]


def not_found(ref: ObjectRef) -> CommandError:
    return CommandError(f'templateinstance "{ref.name}" not found in namespace {ref.namespace}')


async def read_one(scope: Scope, argument: str) -> Instance:
    name = INSTANCE.name_in(argument)
    async with scope.connect() as (kube, namespace):
        ref = ObjectRef.instance(namespace, name)
        if (raw := await kube.get_if_exists(ref)) is None:
            raise not_found(ref)
        return Instance(raw)


class Listing(NamedTuple):
    namespace: str | None
    """The one that was searched. None for all."""
    instances: list[Instance]
    templates: dict[ObjectRef, Json]
    """The user may read these of the instances' Templates."""
    sets: list[Json]
    own_templates: list[Json]
    """These are in the searched namespace, whoever uses them."""


async def read_all(scope: Scope, everywhere: bool) -> Listing:
    async with scope.connect() as (kube, namespace):
        searched = None if everywhere else namespace
        found = await kube.list(Selection(API_VERSION, INSTANCE_KIND, searched))
        instances = [Instance(raw) for raw in found]
        refs = list({instance.template_ref for instance in instances})
        own: list[Json] = []
        with suppress(Forbidden):
            own = await kube.list(Selection(API_VERSION, TEMPLATE_KIND, searched))
        readable = {ObjectRef.of(t): t for t in own}
        unread = [ref for ref in refs if ref not in readable]
        others = await each(unread, lambda ref: _read_if_permitted(kube, ref))
        readable |= {ObjectRef.of(t): t for t in others if t}
        return Listing(searched, instances, readable, await readable_sets(kube, searched), own)


async def _read_if_permitted(kube: Client, ref: ObjectRef) -> Json | None:
    with suppress(Forbidden):
        return await kube.find(ref)
    return None
