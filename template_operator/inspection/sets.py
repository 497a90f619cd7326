"""Finds sets by kubectl's rules for names, which `set/NAME` is one of."""

from contextlib import suppress

from crds.base import Json
from crds.instance_set import TemplateInstanceSetStatus
from crds.names import API_VERSION, SET_KIND
from crds.refs import ObjectRef
from kube.client import Client, Selection
from kube.errors import Forbidden, KindNotServed
from template_operator.errors import CommandError
from template_operator.inspection.names import SET


def set_ref(namespace: str, argument: str) -> ObjectRef:
    return ObjectRef.instance_set(namespace, SET.name_in(argument))


async def read_set(kube: Client, ref: ObjectRef) -> Json:
    if (found := await kube.find(ref)) is None:
        raise CommandError(f'set "{ref.name}" not found in namespace {ref.namespace}')
    return found


async def readable_sets(kube: Client, namespace: str | None) -> list[Json]:
    """Returns none to a user who may not list them, or where their CRD is missing."""
    with suppress(Forbidden, KindNotServed):
        return await kube.list(Selection(API_VERSION, SET_KIND, namespace))
    return []


def status_of(the_set: Json) -> TemplateInstanceSetStatus:
    return TemplateInstanceSetStatus.model_validate(the_set.get("status", {}))
