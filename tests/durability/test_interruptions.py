"""An instance's life, interrupted at each of its writes in turn. One instance per case."""

import itertools
from functools import partial

import pytest

from tests.durability.life import (
    NAMES_AFTER,
    PATIENCE,
    STAGES,
    Writes,
    begin_stage,
    has_finished,
    life_template,
    objects_by_case,
    states,
)
from tests.support.manifests import config_map, stream

REFERENCE = "case0"
ROOM_FOR_ALL = ("--concurrency", "64")


@pytest.fixture
def writes(proxy, namespace):
    return Writes(proxy, namespace)


def live_undisturbed(cluster, namespace, writes):
    """The state after each stage, and the writes that it took."""
    cluster.apply(life_template(namespace))
    reference = {}
    for stage in STAGES:
        begin_stage(cluster, namespace, REFERENCE, stage)
        wait_until_finished(cluster, namespace, stage, lambda: [REFERENCE])
        reference[stage] = states(cluster, namespace)[REFERENCE]
        assert reference[stage]["objects"].keys() == NAMES_AFTER[stage]
    cluster.wait_for(lambda: ("PATCH templateinstances/CASE", 2) in writes.made_by(REFERENCE))
    made = list(writes.made_by(REFERENCE))
    assert {target.split()[0] for target, _ in made} == {"POST", "PATCH", "DELETE"}
    return reference, made


def wait_until_finished(cluster, namespace, stage, cases):
    def all_finished():
        found = states(cluster, namespace)
        assert [case for case in cases() if not has_finished(found[case], stage)] == []
        return True

    cluster.wait_for(all_finished, PATIENCE)


def wait_for_states(cluster, namespace, cases, is_right):
    def all_right():
        found = states(cluster, namespace)
        assert {cases[case]: found[case] for case in cases if not is_right(case, found[case])} == {}
        return True

    cluster.wait_for(all_right, PATIENCE)


def numbered(*choices):
    return {f"case{n}": each for n, each in enumerate(itertools.product(*choices), start=1)}


@pytest.mark.release_check
def test_any_write_may_fail_or_lose_its_reply(cluster, proxy, new_operator, namespace, writes):
    new_operator("run", kubeconfig=proxy.kubeconfig)
    reference, made = live_undisturbed(cluster, namespace, writes)
    cases = numbered(made, ["drop", "lose_reply"])
    interrupted, uids = {}, {}

    def interrupt_once(call):
        case = writes.case_of(call)
        if case in cases and case not in interrupted and writes.name(call) == cases[case][0]:
            interrupted[case] = call
            return getattr(proxy, cases[case][1])
        return None

    def equals(expected, _, state):
        return state == expected

    proxy.rule = interrupt_once
    for stage in STAGES:
        for case in cases:
            begin_stage(cluster, namespace, case, stage)
        wait_for_states(cluster, namespace, cases, partial(equals, reference[stage]))
        for case, objects in objects_by_case(cluster, namespace).items():
            for name, obj in objects.items():
                uid = obj["metadata"]["uid"]
                assert uids.setdefault((case, name), uid) == uid, f"{name} was made again"

    print(f"{len(made)} writes, {len(cases)} cases")
    # An Event may be dropped, as when its step runs out of time.
    missed = [cases[case] for case in cases if case not in interrupted]
    assert [each for each in missed if each[0][0] != "POST events"] == []
    for case, call in interrupted.items():
        assert call.succeeded == (cases[case][1] == "lose_reply"), cases[case]


@pytest.mark.release_check
def test_the_worker_may_die_after_any_write(cluster, proxy, new_operator, namespace, writes):
    """While it is dead, the Template drops every object, or the instance is deleted."""
    new_operator("watcher")
    worker = new_operator("worker", *ROOM_FOR_ALL, kubeconfig=proxy.kubeconfig)
    _, made = live_undisturbed(cluster, namespace, writes)
    made = [write for write in made if write[0] != "POST events"]  # They leave no state.
    cases = numbered(made, ["template changes", "instance is deleted"])
    last_writes = {}

    def stand_still_after_the_write(call):
        case = writes.case_of(call)
        if case in last_writes:
            return proxy.hold
        if case in cases and writes.name(call) == cases[case][0]:
            last_writes[case] = call
            return proxy.hold_reply
        return None

    def moving():
        return [case for case in cases if case not in last_writes]

    proxy.rule = stand_still_after_the_write
    for stage in STAGES:
        deleted = set(moving())
        for case in deleted:
            begin_stage(cluster, namespace, case, stage)
        wait_until_finished(cluster, namespace, stage, moving)
    cluster.wait_for(lambda: all(last_writes[case].succeeded for case in cases))

    worker.kill()
    proxy.heal()
    before = objects_by_case(cluster, namespace)
    cluster.apply(life_template(namespace, stream(config_map("{{ .instance.name }}-successor"))))
    for case, (_, sequel) in cases.items():
        if sequel == "instance is deleted" and case not in deleted:
            deleted.add(case)
            begin_stage(cluster, namespace, case, "delete")
    worker.start()

    def nothing_is_lost_or_left(case, state):
        owned = dict.fromkeys(before[case].keys() & NAMES_AFTER["delete"], False)
        live, found = state["instance"], {name: o["owned"] for name, o in state["objects"].items()}
        if case in deleted:
            return live is None and found == owned
        report = live["phase"], live["kinds"], live["inventory"]
        true_report = "Ready", ["/v1/ConfigMap"], {"successor": (True, None)}
        return found == owned | {"successor": True} and report == true_report

    wait_for_states(cluster, namespace, cases, nothing_is_lost_or_left)
