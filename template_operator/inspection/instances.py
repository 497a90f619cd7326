"""Finds instances by kubectl's rules for names and namespaces."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from activities.runtime.concurrency import each
from activities.store.instance import Instance
from crds.base import Json
from crds.names import API_VERSION, GROUP, INSTANCE_KIND, VERSION
from crds.refs import ObjectRef
from kube.client import Client, Selection
from kube.errors import Forbidden, KindNotServed
from template_operator.connections import connect_cluster
from template_operator.errors import CommandError

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?")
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


def namespace_name(argument: str) -> str:
    if not _NAME.fullmatch(argument):
        raise CommandError(f"no namespace can be named {argument!r}")
    return argument


def is_type(text: str, short: str, singular: str) -> bool:
    """Tells whether it is one of kubectl's names for the kind."""
    suffixes = "", f".{GROUP}", f".{VERSION}.{GROUP}"
    names = short, singular, f"{singular}s"
    return text.lower() in {name + suffix for name in names for suffix in suffixes}


def instance_name(argument: str) -> str:
    return object_name(argument, "instance", "tpli", "templateinstance")


def object_name(argument: str, noun: str, short: str, singular: str) -> str:
    type_, slash, name = argument.rpartition("/")
    if slash and not is_type(type_, short, singular):
        article = "an" if noun[0] in "aeiou" else "a"
        raise CommandError(
            f"{argument!r} is not {article} {noun}; write NAME or {short}/NAME, and the namespace"
            " with -n"
        )
    if not _NAME.fullmatch(name):
        raise CommandError(f"no {noun} can be named {name!r}")
    return name


def not_found(ref: ObjectRef) -> CommandError:
    return CommandError(f'templateinstance "{ref.name}" not found in namespace {ref.namespace}')


async def read_one(scope: Scope, argument: str) -> Instance:
    name = instance_name(argument)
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


async def read_all(scope: Scope, everywhere: bool) -> Listing:
    async with scope.connect() as (kube, namespace):
        searched = None if everywhere else namespace
        found = await kube.list(Selection(API_VERSION, INSTANCE_KIND, searched))
        instances = [Instance(raw) for raw in found]
        refs = list({instance.template_ref for instance in instances})
        templates = await each(refs, lambda ref: _read_if_permitted(kube, ref))
        return Listing(searched, instances, {ObjectRef.of(t): t for t in templates if t})


async def _read_if_permitted(kube: Client, ref: ObjectRef) -> Json | None:
    with suppress(Forbidden):
        return await kube.find(ref)
    return None
