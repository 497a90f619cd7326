"""Compares the cluster with the model. Each check yields what is wrong, in words."""

from tests.chaos.edits import NAMESPACES
from tests.chaos.manifests import HOME
from tests.chaos.model import EDITED, FLAWS, KINDS, Content, Ref
from tests.support.cluster import ApiError, condition
from tests.support.manifests import GROUP
from tests.support.temporal_view import workflow_id

_POLICY_KINDS = ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")


class Snapshot:
    def __init__(self, cluster, world):
        self.objects = {
            Ref(kind, namespace, obj["metadata"]["name"]): obj
            for kind in KINDS
            for namespace in NAMESPACES
            for obj in cluster.list(kind, namespace)
        }
        self.templates = _by_uid(cluster.list("Template", HOME))
        self.instances = _by_uid(cluster.list("TemplateInstance"))
        self.policies = {kind: cluster.list(kind) for kind in _POLICY_KINDS}
        self.claimed = {
            ref: obj for ref, obj in self.objects.items() if ref not in world.bystanders
        }

    def owned_by(self, instance):
        return {ref: obj for ref, obj in self.claimed.items() if _owner(obj) == instance.uid}

    def contents(self, instance):
        return {ref: _content(obj) for ref, obj in self.owned_by(instance).items()}

    def released(self):
        return {ref: obj for ref, obj in self.claimed.items() if _is_released(ref, obj)}

    def is_frozen(self, instance):
        status = self.instances[instance.uid].get("status", {})
        return instance.template.mode == "off" and "firstAppliedAt" in status


def wrongful_deletions(world, deletions):
    """A deletion is right only if its object was unwanted at some moment of its life."""
    instances = {instance.uid: instance for instance in world.instances}
    for ref, uid, owner, created, deleted in deletions:
        if uid in world.deleted_by_hand:
            continue
        if ref in world.bystanders or ref.is_keepsake or owner not in instances:
            yield f"{ref} was deleted at {deleted}, and was not the operator's to delete"
        elif instances[owner].wanted_throughout(ref, created, deleted):
            yield f"{ref} was deleted at {deleted}, though {instances[owner]} wanted it"


def touched_bystanders(world, snapshot):
    for ref, version in world.bystanders.items():
        if snapshot.objects.get(ref, {}).get("metadata", {}).get("resourceVersion") != version:
            yield f"the bystander {ref} was changed or deleted"


def differences(world, snapshot, cluster, running_workflows):
    """All that the operator has yet to put right."""
    yield from _leftovers(world, snapshot)
    yield from _workflow_differences(world, running_workflows)
    for template in world.templates:
        yield from _template_differences(template, snapshot)
    for instance in world.living:
        found = _instance_differences(instance, snapshot, cluster)
        yield from (f"{instance}: {difference}" for difference in found)


def _leftovers(world, snapshot):
    living = {instance.uid for instance in world.living}
    for ref, obj in snapshot.claimed.items():
        if _owner(obj) not in living and not _is_released(ref, obj):
            yield f"{ref} is left over"
    kept = living | {template.live["metadata"]["uid"] for template in world.templates}
    for uid, obj in (snapshot.instances | snapshot.templates).items():
        if uid not in kept:
            yield f"the deleted {obj['kind']} {obj['metadata']['name']} is still there"
    strict = [each.live["metadata"]["uid"] for each in world.templates if each.mode == "strict"]
    for kind, policies in snapshot.policies.items():
        names = sorted(policy["metadata"]["name"] for policy in policies)
        yield from _expect(kind, names, sorted(f"template-operator-{uid}" for uid in strict))


def _workflow_differences(world, running):
    wanted = {workflow_id(each.live) for each in (*world.templates, *world.living)}
    yield from (f"the workflow {id_} is not running" for id_ in wanted - running)
    yield from (f"the workflow {id_} is left over" for id_ in running - wanted)


def _template_differences(template, snapshot):
    metadata, flaw = template.live["metadata"], template.version.flaw
    live = snapshot.templates.get(metadata["uid"], {})
    status = live.get("status", {})
    enforcement = condition(live, "EnforcementActive").get("reason")
    yield from _expect(
        f"the status of {template.name}",
        (status.get("phase"), status.get("observedGeneration"), enforcement),
        (
            FLAWS[flaw][0] if flaw else "Valid",
            metadata["generation"],
            "PolicyActive" if template.mode == "strict" else None,
        ),
    )


def _instance_differences(instance, snapshot, cluster):
    if instance.uid not in snapshot.instances:
        yield "it is gone"
        return
    live, owned = snapshot.instances[instance.uid], snapshot.owned_by(instance)
    contents, frozen = snapshot.contents(instance), snapshot.is_frozen(instance)
    flaw = None if frozen else instance.template.version.flaw
    yield from _verdict_differences(instance, live, frozen, flaw)
    if flaw:
        yield from _half_applied_differences(instance, live, contents)
        return
    yield from _content_differences(instance, contents, frozen)
    yield from _report_differences(instance, live, owned)
    if instance.template.mode == "strict" and not _is_locked(cluster, instance.anchor):
        yield "its anchor can be deleted"


def _verdict_differences(instance, live, frozen, flaw):
    status = live.get("status", {})
    verdict = ("Failed", FLAWS[flaw][1]) if flaw else ("Ready", "Reconciled")
    yield from _expect("Ready", (status.get("phase"), condition(live).get("reason")), verdict)
    synced = condition(live, "Synced").get("reason")
    # Five edits by hand in half a minute do count as a fight.
    yield from _expect("Synced", synced, *(["Frozen"] if frozen else ["SyncActive", "DriftFight"]))
    generation = live["metadata"]["generation"]
    yield from _expect("observedGeneration", status.get("observedGeneration"), generation)
    yield from _expect("workflowID", status.get("workflowID"), workflow_id(live))
    if not frozen:
        used = status.get("resolvedTemplateRef", {}).get("generation")
        latest = instance.template.live["metadata"]["generation"]
        yield from _expect("the Template's generation", used, latest)


def _content_differences(instance, contents, frozen):
    if instance.frozen is not None:
        expected = {ref: content for ref, content in instance.frozen.items() if content}
    elif frozen and contents in instance.possible_renders:
        return
    else:
        expected = instance.wanted
    for ref in sorted(contents.keys() | expected.keys()):
        yield from _expect(ref, contents.get(ref), expected.get(ref))


def _half_applied_differences(instance, live, contents):
    """A broken Template stops the operator wherever it was, but nothing of it may be applied."""
    renders, listed = instance.possible_renders, _inventory(live)
    for ref, content in contents.items():
        revisions = {render[ref].revision for render in renders if ref in render}
        if not revisions or content.revision not in revisions | {EDITED}:
            yield f"{ref} holds {content}, which no sound Template rendered"
        if ref not in listed and not instance.inventory_wiped:
            yield f"{ref} is not in the inventory"


def _report_differences(instance, live, owned):
    listed = _inventory(live)
    missing = {ref for ref, content in (instance.frozen or {}).items() if content is None}
    for ref in sorted((listed.keys() | owned.keys()) - missing):
        entry = ref in listed and (listed[ref].get("uid"), listed[ref].get("status"))
        true_entry = ref in owned and (owned[ref]["metadata"]["uid"], None)
        yield from _expect(f"the inventory's entry for {ref}", entry, true_entry)
    health = condition(live, "Healthy").get("reason")
    yield from _expect("Healthy", health, "Missing" if missing else "AllHealthy")
    anchor = owned.get(instance.anchor)
    outputs = anchor and {"revision": {instance.anchor.name: _content(anchor).revision}}
    yield from _expect("outputs", live.get("status", {}).get("outputs"), outputs)


def _is_locked(cluster, ref):
    path = f"/api/v1/namespaces/{ref.namespace}/configmaps/{ref.name}"
    try:
        cluster.request("DELETE", path, {"dryRun": ["All"]})
    except ApiError as error:
        return error.status == 403
    return False


def _expect(what, found, *allowed):
    if found not in allowed:
        yield f"{what} is {found}, not {allowed[0]}"


def _inventory(live):
    entries = live.get("status", {}).get("renderedResources", [])
    return {Ref(entry["kind"], entry["namespace"], entry["name"]): entry for entry in entries}


def _is_released(ref, obj):
    marks = {*obj["metadata"].get("labels", {}), *obj["metadata"].get("annotations", {})}
    return ref.is_keepsake and not any(mark.startswith(f"{GROUP}/instance") for mark in marks)


def _owner(obj):
    return obj["metadata"].get("labels", {}).get(f"{GROUP}/instance-uid")


def _content(obj):
    annotations = obj["metadata"].get("annotations", {})
    return Content(annotations.get("revision"), annotations.get("count"))


def _by_uid(objects):
    return {obj["metadata"]["uid"]: obj for obj in objects}
