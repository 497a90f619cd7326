"""What a rollback can't take back holds up nothing else, and is named."""

from tests.cluster.support import uid
from tests.rollouts.support import HEALTH, own
from tests.support.cluster import condition, inventory
from tests.support.manifests import annotated, claim, config_map, job, manifest, stateful_set

RULES = [
    HEALTH,
    *(
        {"match": {"kind": kind}, "health": {"current": "true"}}
        for kind in ("PersistentVolumeClaim", "Job", "StatefulSet")
    ),
]


def kept_fields(fleet, kind, name):
    return inventory(fleet.instance("a"))[kind, name].get("keptFields")


def test_a_claim_that_has_grown_keeps_its_size_until_the_template_has_it(fleet, cluster, workflows):
    def stored(size, label):
        made = own(claim("data", size, storageClassName=fleet.namespace))
        return made | {"metadata": made["metadata"] | {"labels": {"of": label}}}

    def has(size):
        status = {"phase": "Bound", "capacity": {"storage": size}}
        return cluster.patch_status(fleet.get("PersistentVolumeClaim", "a-data"), status)

    growing = {"provisioner": "example.com/none", "allowVolumeExpansion": True}
    cluster.apply(manifest("storage.k8s.io/v1", "StorageClass", fleet.namespace, **growing))
    fleet.start("a", more=[stored("1Gi", "old")], spec={"objectRules": RULES})
    has("1Gi")
    fleet.edit("slow", stored("2Gi", "new"), objectRules=RULES)
    fleet.reaches("Progressing", "is not current")
    has("2Gi")

    fleet.ask("abort")

    named = f"PersistentVolumeClaim {fleet.namespace}/a-data (spec.resources.requests.storage)"
    fleet.reaches("RolledBack", named)
    live = fleet.get("PersistentVolumeClaim", "a-data")
    size, labels = live["spec"]["resources"]["requests"]["storage"], live["metadata"]["labels"]
    assert (fleet.versions(), size, labels["of"]) == (["v1"], "2Gi", "old")
    settled = workflows.settle(fleet.instance("a"))
    assert (settled["status"]["phase"], named in condition(settled, "Reverted")["message"]) == (
        "Ready",
        True,
    )

    fleet.edit("v3", stored("1Gi", "old"), objectRules=RULES)
    fleet.reaches("Complete", named, revision=3)
    fleet.edit("v4", stored("2Gi", "old"), objectRules=RULES)
    fleet.reaches("Complete", revision=4)
    assert not condition(fleet.instance("a"), "Reverted")


def test_of_objects_that_were_recreated_only_the_immutable_fields_stay(fleet, cluster):
    fleet.start("a", more=[job("migrate"), stateful_set("db")], spec={"objectRules": RULES})
    changed = job("migrate", "migrate:2"), stateful_set("db", "db:2", serviceName="other")
    fleet.edit(
        "slow", *(annotated(each, apply_policy="Recreate") for each in changed), objectRules=RULES
    )
    fleet.reaches("Progressing", "is not current")
    cluster.wait_until(fleet.instance("a"), lambda live: live["status"]["appliedRevision"] == 2)
    ran = fleet.get("Job", "migrate")

    fleet.ask("abort")

    fleet.reaches("RolledBack", f"Job {fleet.namespace}/migrate")
    assert (fleet.versions(), uid(fleet.get("Job", "migrate"))) == (["v1"], uid(ran))
    [container] = fleet.get("StatefulSet", "db")["spec"]["template"]["spec"]["containers"]
    assert (container["image"], kept_fields(fleet, "StatefulSet", "db")) == (
        "db:1",
        ["spec.serviceName"],
    )

    # A revision that asks for another change of the Job is not let off.
    fleet.edit("v3", job("migrate", "migrate:3"), stateful_set("db"), objectRules=RULES)
    fleet.reaches("Rejected", "immutable")


def test_an_object_whose_return_a_webhook_refuses_follows_once_it_may(fleet, webhook, workflows):
    fleet.start("a", more=[config_map("guarded", data={"of": "old"})])
    fleet.edit("slow", config_map("guarded", data={"of": "new"}))
    fleet.reaches("Progressing", "is not current")
    webhook.reject_writes("guarded")

    fleet.ask("abort")

    fleet.reaches("RolledBack", f"ConfigMap {fleet.namespace}/guarded")
    assert (fleet.versions(), kept_fields(fleet, "ConfigMap", "guarded")) == (["v1"], ["*"])
    webhook.allow()
    assert not condition(workflows.settle(fleet.instance("a")), "Reverted")
    assert fleet.data("guarded") == {"of": "old"}
