"""The steps that hand a Helm release's objects to an instance. Each may be run again."""

import asyncio
from contextlib import suppress

from activities.store.instance import Instance
from crds.base import Json
from crds.conditions import ConditionType
from crds.names import GROUP, INSTANCE_REF_ANNOTATION
from crds.refs import CRD, ObjectRef
from kube.client import Client
from kube.errors import KindNotServed, NotFound
from objects.health import condition_of
from objects.ownership import owner_uid
from template_operator.errors import CommandError
from template_operator.helm_import.release import HelmRelease
from template_operator.inspection.edits import CLI_MANAGER
from template_operator.preview.effects import Effect, Verb
from template_operator.preview.instance import Preview

_LOOK_EVERY = 0.5
_HOLDERS_OF_MARKS = ("metadata:", "labels:", "annotations:")
_STILL_HELMS = (
    "Helm's records stay. Mend that and run this again; deleting the instance would delete the"
    " objects that it has adopted"
)


async def require_free_names(kube: Client, manifests: list[Json]) -> None:
    """What an earlier try has made is in nobody's way, unless it has been edited since."""
    for wanted in manifests:
        live = await kube.find(ref := ObjectRef.of(wanted))
        if live and not wanted["spec"].items() <= live["spec"].items():
            raise CommandError(f"{ref} exists already, with another spec; apply the files yourself")


def changes_more_than_marks(previews: list[Preview]) -> bool:
    return not all(_is_marking(effect) for preview in previews for effect in preview.effects)


def _is_marking(effect: Effect) -> bool:
    changed = (
        line[1:].removesuffix("{}").strip() for line in effect.diff if line.startswith(("+", "-"))
    )
    are_marks = (line.startswith(f"{GROUP}/") or line in _HOLDERS_OF_MARKS for line in changed)
    return effect.verb == Verb.CHANGE and all(are_marks)


async def offer_for_adoption(kube: Client, release: HelmRelease) -> int:
    """Returns the number of objects, with those that hooks have left."""
    marks = {INSTANCE_REF_ANNOTATION: f"{release.namespace}/{release.name}"}
    found = await _live(kube, release, [*release.objects, *release.hooks])
    for live in (each for each in found if owner_uid(each) is None):
        with suppress(NotFound):
            await kube.merge(
                ObjectRef.of(live), {"metadata": {"annotations": marks}}, manager=CLI_MANAGER
            )
    return len(found)


async def apply_and_wait(kube: Client, manifests: list[Json], seconds: float | None) -> Instance:
    for obj in manifests:
        if not await kube.find(ObjectRef.of(obj)):
            await kube.create(obj, manager=CLI_MANAGER)
    ref, said = ObjectRef.of(manifests[-1]), None
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while True:
                instance = Instance(await kube.get(ref))
                if instance.status.phase == "Ready":
                    return instance
                said = condition_of(instance.raw, ConditionType.READY, "message")
                await asyncio.sleep(_LOOK_EVERY)
    raise CommandError(f"{ref} is not Ready in time: {said or 'no pass has ended'}\n{_STILL_HELMS}")


async def retire_records(kube: Client, release: HelmRelease, instance: Instance) -> None:
    """Refuses while an object would be left with no owner at all."""
    for live in await _live(kube, release, release.objects):
        ref = ObjectRef.of(live)
        if ref.group_kind != CRD and not instance.inventory.get(ref):  # A chart's CRDs are shared.
            raise CommandError(f"the instance has not adopted {ref}.\n{_STILL_HELMS}")
    for record in release.records:  # The newest goes last, since another try reads it.
        with suppress(NotFound):
            await kube.delete(record)


async def _live(kube: Client, release: HelmRelease, objects: list[Json]) -> list[Json]:
    found = []
    for obj in objects:
        with suppress(KindNotServed):
            resource = await kube.discovery.resource(obj["apiVersion"], obj["kind"])
            home = obj["metadata"].get("namespace") or release.namespace
            ref = ObjectRef(
                obj["apiVersion"], obj["kind"], home * resource.namespaced, obj["metadata"]["name"]
            )
            found.append(await kube.find(ref))
    return list(filter(None, found))
