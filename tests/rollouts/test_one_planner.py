"""`diff`, preflight and apply share one planner, so they agree on any change of a Template."""

from collections import Counter

from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from tests.cluster.support import UID_LABEL
from tests.rollouts.support import PATIENCE, main
from tests.support.cluster import inventory
from tests.support.manifests import EVERYWHERE, annotated, config_map, stream, template

INSTANCES = ("a", "b", "c")
PLACES = [(instance, f"{instance}-{number}") for instance in INSTANCES for number in range(3)]
MARKS = [
    {},
    {"wave": 1},
    {"apply_policy": "CreateOnly"},
    {"apply_policy": "Recreate"},
    {"deletion_policy": "Orphan"},
    {"apply_policy": "CreateOnly", "deletion_policy": "Delete"},
]
FORWARD = [Phase.explicit, Phase.generate]
objects = st.none() | st.tuples(st.sampled_from(MARKS), st.sampled_from(["one", "two"]))
renders = st.lists(objects, min_size=len(PLACES), max_size=len(PLACES))


def documents(render):
    for (instance, name), drawn in zip(PLACES, render, strict=True):
        if drawn:
            marks, value = drawn
            is_fixed = marks.get("apply_policy") == "Recreate"
            obj = annotated(config_map(name, data={"key": value}, immutable=is_fixed), **marks)
            yield f'{{{{ if eq .instance.name "{instance}" }}}}\n{stream(obj)}{{{{ end }}}}'


def live_objects(fleet):
    listed = fleet.cluster.list("ConfigMap", fleet.namespace)
    return {each["metadata"]["name"]: each["metadata"] for each in listed}


def what_was_done(fleet, before):
    after = live_objects(fleet)
    entries = [entry for name in INSTANCES for entry in inventory(fleet.instance(name)).values()]
    done = {entry["name"]: "hold" for entry in entries if entry.get("held")}
    for name in before.keys() | after.keys():
        old, new = before.get(name), after.get(name)
        if not (old and new):
            done[name] = "create" if new else "delete"
        elif old["uid"] != new["uid"]:
            done[name] = "recreate"
        elif old["resourceVersion"] != new["resourceVersion"]:
            done[name] = "change" if UID_LABEL in new.get("labels", {}) else "release"
    return done


def outcome(fleet):
    def has_ended(live):
        status = live["status"]["rollout"]
        is_current = status["observedGeneration"] == live["metadata"]["generation"]
        return is_current and status["phase"] in ("Complete", "Rejected", "WaitingForApproval")

    return fleet.cluster.wait_until(fleet.template, has_ended, PATIENCE)["status"]["rollout"]


def test_diff_and_preflight_foretell_what_the_apply_does(fleet, diff):
    fleet.start(*INSTANCES, maxFailures=0)
    seen, versions = Counter(), iter(range(2, 10_000))

    # Each example starts from what the last has left, so none can be replayed or shrunk.
    @settings(max_examples=10, phases=FORWARD, suppress_health_check=list(HealthCheck))
    @given(renders)
    @example([({}, "one"), None, None, ({}, True), *[None] * 5])  # The API server refuses `True`.
    def agree(render):
        before, texts = live_objects(fleet), [main(f"v{next(versions)}"), *documents(render)]
        spec = {"rollout": fleet.rollout, "targetNamespaces": EVERYWHERE}
        items = diff(
            template(fleet.namespace, "platform", *texts, **spec), flags=["-o", "json"]
        ).json["items"]
        foretold = {obj["name"]: obj["action"] for item in items for obj in item["objects"]}

        fleet.publish(*texts, **spec)
        status = outcome(fleet)

        failing = [f"{fleet.namespace}/{item['name']}" for item in items if item["fails"]]
        assert sorted(each["instance"] for each in status.get("failures", [])) == failing
        assert what_was_done(fleet, before) == ({} if failing else foretold)
        actions, counted = Counter(foretold.values()), Counter(status["preflight"])
        assert counted["created"] == actions["create"]
        assert counted["changed"] == actions["change"] + actions["recreate"]
        assert counted["deleted"] == actions["delete"] + actions["release"] + actions["hold"]
        seen.update(["fail"] if failing else actions)
        if status["phase"] == "WaitingForApproval":
            fleet.ask("approve")
            fleet.reaches("Complete")

    agree()
    assert seen.keys() >= {"create", "change", "delete", "hold", "fail"}, seen
