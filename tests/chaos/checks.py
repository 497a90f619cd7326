"""Compares the cluster with the model. Each check yields what is wrong, in words."""

from template_operator.instance_policies import NAME_PREFIX
from tests.chaos.model import ACCOUNT, EDITED, HOME, Ref
from tests.chaos.objects import content_of, generated_in, owner_of, path_of
from tests.support.cluster import ApiError, condition
from tests.support.manifests import GROUP
from tests.support.temporal_view import workflow_id


def touched_bystanders(world, snapshot):
    for ref, version in world.bystanders.items():
        if snapshot.objects.get(ref, {}).get("metadata", {}).get("resourceVersion") != version:
            yield f"the bystander {ref} was changed or deleted"


def differences(world, snapshot, cluster, running_workflows):
    """All that the operator has yet to put right."""
    yield from _leftovers(world, snapshot)
    yield from _workflow_differences(world, snapshot, running_workflows)
    for template in world.templates:
        yield from _template_differences(template, snapshot)
    for child in snapshot.children.values():
        yield from _child_differences(child, snapshot)
    for instance in world.living:
        found = _instance_differences(instance, snapshot, cluster, world.restored)
        yield from (f"{instance}: {difference}" for difference in found)


def _published(world):
    return [each.live for each in world.templates] + world.fixed_templates


def _leftovers(world, snapshot):
    living = {uid for instance in world.living for uid in instance.uids}
    released = snapshot.released()
    for ref, obj in snapshot.claimed.items():
        if snapshot.top_owner(obj) not in living and ref not in released:
            yield f"{ref} is left over"
        elif "deletionTimestamp" in obj["metadata"]:
            yield f"{ref} is still terminating"
    others = [*_published(world), *world.bases.values()]
    kept = {each.uid for each in world.living} | {each["metadata"]["uid"] for each in others}
    for uid, obj in (snapshot.instances | snapshot.templates).items():
        if uid not in kept:
            yield f"the deleted {obj['kind']} {obj['metadata']['name']} is still there"
    existing = [*snapshot.instances, *snapshot.children, *snapshot.templates, *snapshot.staged]
    for metadata in (secret["metadata"] for secret in snapshot.records):
        is_key = metadata["name"] == "template-operator-seal-key"
        if not (is_key or any(uid in str(metadata) for uid in existing)):
            yield f"the operator's Secret {metadata['name']} is left over"
    strict = [each.live["metadata"]["uid"] for each in world.templates if each.mode == "strict"]
    strict += snapshot.sets
    for kind, policies in snapshot.policies.items():
        names = sorted(policy["metadata"]["name"] for policy in policies)
        names = [name for name in names if not name.startswith(NAME_PREFIX)]
        yield from _expect(kind, names, sorted(f"template-operator-{uid}" for uid in strict))


def _workflow_differences(world, snapshot, running):
    instances = [
        *(each.live for each in world.living),
        *snapshot.children.values(),
        *world.bases.values(),
        *snapshot.staged.values(),
    ]
    wanted = set(map(workflow_id, _published(world) + instances))
    yield from (f"the workflow {id_} is not running" for id_ in wanted - running)
    yield from (f"the workflow {id_} is left over" for id_ in running - wanted)


def _template_differences(template, snapshot):
    metadata = template.live["metadata"]
    live = snapshot.templates.get(metadata["uid"], {})
    status = live.get("status", {})
    enforcement = condition(live, "EnforcementActive").get("reason")
    yield from _expect(
        f"the status of {template.name}",
        (status.get("phase"), status.get("observedGeneration"), enforcement),
        (
            template.verdicts[0],
            metadata["generation"],
            "PolicyActive" if template.mode == "strict" else None,
        ),
    )


def _child_differences(child, snapshot):
    """A child follows its own spec, wherever its parent has stopped."""
    metadata, status = child["metadata"], child.get("status", {})
    leaves = [obj for obj in snapshot.claimed.values() if owner_of(obj) == metadata["uid"]]
    yield from _expect(
        f"the child {metadata['namespace']}/{metadata['name']}",
        (status.get("phase"), status.get("observedGeneration"), list(map(content_of, leaves))),
        ("Ready", metadata["generation"], [content_of(child)]),
    )


def _instance_differences(instance, snapshot, cluster, restored):
    if instance.uid not in snapshot.instances:
        yield "it is gone"
        return
    live, owned = snapshot.instances[instance.uid], snapshot.owned_by(instance)
    contents, frozen = snapshot.contents(instance), snapshot.is_frozen(instance)
    held = _held(instance, owned, frozen, restored)
    yield from _verdict_differences(instance, live, frozen, held)
    if instance.standing is not None:
        yield from _content_differences(contents, instance.standing)
    elif instance.suspended:
        yield from _half_applied_differences(instance, live, contents)
    elif instance.template.version.flaw and not frozen:
        yield from _half_applied_differences(instance, live, contents)
        yield from _unrepaired_drift(instance, contents)
    else:
        yield from _content_differences(contents, _expected(instance, contents, frozen, held))
        yield from _report_differences(instance, live, owned)
        yield from _hold_differences(live, held, frozen)
        if not frozen:
            yield from _rotation_differences(instance, live, owned)
        if instance.template.mode == "strict" and not _is_locked(cluster, instance.anchor):
            yield "its anchor can be deleted"


def _held(instance, owned, frozen, restored):
    """The orphans that wait for consent. The audit sees to it that none has gone without."""
    if frozen:
        return {ref: content_of(owned[ref]) for ref in instance.held if ref in owned}
    return {
        ref: content_of(obj)
        for ref, obj in owned.items()
        if ref not in instance.wanted
        # The key of a restored Secret is one that someone else wrote, until it is applied again.
        if ref.needs_consent
        or (ref.name.endswith("-notice") and obj["metadata"]["uid"] in restored)
    }


def _hold_differences(live, held, frozen):
    listed = {ref: entry["held"] for ref, entry in _inventory(live).items() if "held" in entry}
    yield from _expect("the held orphans", listed, dict.fromkeys(held, "Data"))
    asked = live.get("status", {}).get("heldOrphans")
    yield from _expect("asking for an approval", bool(asked), bool(held))
    given = live["metadata"].get("annotations", {}).get(f"{GROUP}/approve-prune")
    if asked and asked == given and not frozen:  # A frozen one takes it up once it thaws.
        yield "its approved orphans are still there"


def _rotation_differences(instance, live, owned):
    values, token = instance.values, owned.get(instance.token)
    if values.request:
        yield from _expect(
            "observedRotation", live.get("status", {}).get("observedRotation"), values.request
        )
    if token and generated_in(token) in values.outdated:
        yield f"{instance.token} still has the value from before a rotate"


def _verdict_differences(instance, live, frozen, orphans):
    status, synced = live.get("status", {}), condition(live, "Synced").get("reason")
    yield from _expect("workflowID", status.get("workflowID"), workflow_id(live))
    yield from _expect("the identity", status.get("appliedAs", {}).get("user"), _user_of(instance))
    used = status.get("resolvedTemplateRef", {}).get("generation")
    held = frozen or instance.suspended
    reported = status.get("observedGeneration"), used
    latest = live["metadata"]["generation"], instance.template.live["metadata"]["generation"]
    if reported != (latest[0], used if held else latest[1]):
        yield f"it is {status.get('phase')} on a stale generation: {reported}, not {latest}"
    if instance.suspended:
        yield from _expect("Synced", synced, "Suspended")
        return
    reason = "Reconciled" if frozen else instance.template.verdicts[1]
    if orphans and reason == "Reconciled":
        reason = "PruneHeld"
    verdict = "Ready" if reason == "Reconciled" else "Failed", reason
    yield from _expect("Ready", (status.get("phase"), condition(live).get("reason")), verdict)
    # Five edits by hand in half a minute do count as a fight.
    yield from _expect("Synced", synced, *(["Frozen"] if frozen else ["SyncActive", "DriftFight"]))


def _user_of(instance):
    homes = {"publisher": HOME, "tenant's account": instance.namespace}
    home = homes.get(instance.template.identity)
    return f"system:serviceaccount:{home}:{ACCOUNT}" if home else "operator"


def _expected(instance, contents, frozen, held):
    if instance.frozen is not None:
        return held | {ref: content for ref, content in instance.frozen.items() if content}
    rendered = {ref: content for ref, content in contents.items() if ref not in held}
    return held | (
        rendered if frozen and rendered in instance.possible_renders else instance.wanted
    )


def _content_differences(contents, expected):
    for ref in sorted(contents.keys() | expected.keys()):
        yield from _expect(ref, contents.get(ref), expected.get(ref))


def _half_applied_differences(instance, live, contents):
    """The operator has stopped wherever it was, but nothing of a broken Template is applied."""
    renders, listed = instance.possible_renders, _inventory(live)
    for ref, content in contents.items():
        revisions = {render[ref].revision for render in (*renders, instance.held) if ref in render}
        if not revisions or content.revision not in revisions | {EDITED}:
            yield f"{ref} holds {content}, which no sound Template rendered"
        if ref not in listed and not ref.is_leaf and not instance.inventory_wiped:
            yield f"{ref} is not in the inventory"


def _unrepaired_drift(instance, contents):
    """Whichever render was last applied, it has the objects that all possible ones have."""
    if instance.was_applied:
        for ref in sorted(set.intersection(*map(set, instance.possible_renders))):
            if ref not in contents or contents[ref].revision == EDITED:
                yield f"the drift of {ref} is not repaired while the Template is broken"


def _report_differences(instance, live, owned):
    listed = _inventory(live)
    owned = {ref: obj for ref, obj in owned.items() if not ref.is_leaf}
    missing = {ref for ref, content in (instance.frozen or {}).items() if content is None}
    for ref in sorted((listed.keys() | owned.keys()) - missing):
        entry = ref in listed and (listed[ref].get("uid"), listed[ref].get("status"))
        true_entry = ref in owned and (owned[ref]["metadata"]["uid"], None)
        yield from _expect(f"the inventory's entry for {ref}", entry, true_entry)
    health = condition(live, "Healthy").get("reason")
    yield from _expect("Healthy", health, "Missing" if missing else "AllHealthy")
    anchor = owned.get(instance.anchor)
    outputs = anchor and {"revision": {instance.anchor.name: content_of(anchor).revision}}
    yield from _expect("outputs", live.get("status", {}).get("outputs"), outputs)


def _is_locked(cluster, ref):
    try:
        cluster.request("DELETE", path_of(ref), {"dryRun": ["All"]})
    except ApiError as error:
        return error.status == 403
    return False


def _expect(what, found, *allowed):
    if found not in allowed:
        yield f"{what} is {found}, not {allowed[0]}"


def _inventory(live):
    entries = live.get("status", {}).get("renderedResources", [])
    return {Ref(each["kind"], each.get("namespace", ""), each["name"]): each for each in entries}
