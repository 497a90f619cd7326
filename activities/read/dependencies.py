"""Finds what `dependsOn` makes an instance wait for, before it applies and before it goes."""

from collections import deque
from collections.abc import Sequence

from activities.read.sources import ClusterSources
from activities.runtime.concurrency import each
from activities.runtime.contracts.instances import Obstacle
from activities.runtime.failure import Failure, failing_as
from activities.runtime.toolbox import Toolbox
from activities.store.instance import Instance
from activities.store.owners import find_owner, lineage
from crds.base import Json
from crds.conditions import ConditionType, Reason
from crds.names import API_VERSION, INSTANCE_KIND, TURN_ANNOTATION
from crds.raw import at
from crds.refs import ObjectRef, dependencies_of, template_ref_of
from kube.client import Client, Selection
from objects.gate import instance_trouble
from objects.health import condition_of
from objects.ownership import annotations_of
from rendering.sources import SourceDenied, SourceMissing

_AWAITED = "a dependency"
_MOST_VISITED = 200


async def unmet_dependency(tools: Toolbox, instance: Instance) -> Obstacle | None:
    """Raises Failure."""
    if not (refs := dependencies_of(instance.raw)):
        return None
    with failing_as(Reason.APPLY_FAILED, "can't read a dependency"):
        found = await each(refs, lambda ref: _read(tools, instance, ref))
        if cycle := await _cycle(tools.kube, instance):
            return Obstacle(
                _AWAITED, Reason.DEPENDENCY_CYCLE, cycle_message(cycle), has_failed=True
            )
        for ref, dependency in zip(refs, found, strict=True):
            if lack := await _lack_of(tools.kube, dependency):
                message = f"Waiting for a dependency: {ref} {lack}."
                return Obstacle(_AWAITED, Reason.DEPENDENCY_NOT_READY, message)
    return None


def cycle_message(members: Sequence[ObjectRef]) -> str:
    names = " -> ".join(f"{ref.namespace}/{ref.name}" for ref in (*members, members[0]))
    return f"These instances wait for each other: {names}. A parent waits for its children too."


async def _read(tools: Toolbox, instance: Instance, ref: ObjectRef) -> Json | None:
    """Reads a dependency. One in another namespace is read as a `valueFrom` source would be."""
    if ref.namespace == instance.subject.namespace:
        return await tools.kube.find(ref)
    try:
        return await ClusterSources(tools, instance).get(
            ref.api_version, ref.kind, ref.namespace, ref.name
        )
    except SourceMissing:
        return None
    except SourceDenied as denial:
        raise Failure(Reason.PARAMETER_ACCESS_DENIED, f"dependsOn: {ref}: {denial}") from None


async def _lack_of(kube: Client, dependency: Json | None) -> str:
    if dependency is None:
        return "does not exist"
    if trouble := instance_trouble(dependency):
        return trouble[1]
    if condition_of(dependency, ConditionType.SYNCED, "reason") in (
        Reason.FROZEN,
        Reason.SUSPENDED,
    ):
        return ""
    # One commit often changes both Templates, and the dependency's must go first.
    template = await kube.find(template_ref_of(dependency))
    applied = at(dependency, "status", "resolvedTemplateRef", "generation")
    is_behind = template and applied != template["metadata"]["generation"]
    if template and "rollout" in template["spec"]:  # Then a change is not due before its turn.
        turn = annotations_of(dependency).get(TURN_ANNOTATION)
        is_behind = turn != at(dependency, "status", "observedTurn")
    return "has yet to apply the last change of its Template" if is_behind else ""


async def _cycle(kube: Client, instance: Instance) -> list[ObjectRef]:
    """Finds a path from the instance back to it, or to a parent, whose gate waits for children."""
    line = await lineage(kube, instance.raw)
    paths = deque([line[0], ref] for ref in dependencies_of(instance.raw))
    visited: set[ObjectRef] = set()
    while paths and len(visited) < _MOST_VISITED:
        *path, ref = paths.popleft()
        if ref in line:
            return [*path, *reversed(line[1 : line.index(ref) + 1])]
        if ref not in visited and (found := await kube.find(ref)):
            paths += ([*path, ref, awaited] for awaited in _awaited_by(found))
        visited.add(ref)
    return []


def _awaited_by(instance: Json) -> list[ObjectRef]:
    has_passed = instance_trouble(instance) is None
    entries = [] if has_passed else at(instance, "status", "renderedResources") or []
    children = [e for e in entries if (e["apiVersion"], e["kind"]) == (API_VERSION, INSTANCE_KIND)]
    return [
        *dependencies_of(instance),
        *(ObjectRef.instance(e.get("namespace", ""), e["name"]) for e in children),
    ]


async def dependents_of(
    tools: Toolbox, instance: Instance, namespaces: Sequence[str]
) -> list[Json]:
    """Returns the dependents that go first, and none that itself waits for this instance to go."""
    own = ObjectRef.of(instance.raw)
    listed = [
        other
        for namespace in namespaces
        for other in await tools.kube.list(Selection(API_VERSION, INSTANCE_KIND, namespace or None))
        if own in dependencies_of(other)
    ]
    waiting_for_us = await _outlived_by(tools.kube, instance.raw) if listed else set()
    candidates = [other for other in listed if ObjectRef.of(other) not in waiting_for_us]
    allowed = await each(candidates, lambda other: _may_depend(tools, other, own))
    return [other for other, may in zip(candidates, allowed, strict=True) if may]


async def _may_depend(tools: Toolbox, dependent: Json, on: ObjectRef) -> bool:
    """Checks the dependent's right to read it, or anyone could hold up another's deletion."""
    if dependent["metadata"]["namespace"] == on.namespace:
        return True
    try:
        await _read(tools, Instance(dependent), on)
    except Failure:
        return False
    return True


async def _outlived_by(kube: Client, instance: Json) -> set[ObjectRef]:
    """Returns the instance, its dependencies and its parents, and theirs."""
    found, waiting = {ObjectRef.of(instance)}, [instance]
    while waiting and len(found) < _MOST_VISITED:
        current = waiting.pop()
        dependencies = await each(
            [r for r in dependencies_of(current) if r not in found], kube.find
        )
        for other in filter(None, [*dependencies, await find_owner(kube, current)]):
            if ObjectRef.of(other) not in found:
                found.add(ObjectRef.of(other))
                waiting.append(other)
    return found
