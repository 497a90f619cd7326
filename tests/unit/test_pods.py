"""What a workload's Pods say of it."""

import time

import pytest

from activities.read.pods import PodFindings, examine_pods
from crds.refs import ObjectRef
from objects.gate import gate_trouble
from objects.health import trouble_of
from objects.ordering import in_cleanup_order
from objects.workloads import Pods

NOW = 1_800_000_000


def ago(seconds):
    return time.strftime("%FT%TZ", time.gmtime(NOW - seconds))


def owned(kind, name, owner=None, **fields):
    metadata = {"name": name, "uid": name, "creationTimestamp": ago(9000)}
    metadata |= {"ownerReferences": [{"uid": owner, "controller": True}]} if owner else {}
    version = {"Pod": "v1", "Job": "batch/v1"}.get(kind, "apps/v1")
    return (
        {"apiVersion": version, "kind": kind, "spec": {}}
        | fields
        | {"metadata": metadata | fields.get("metadata", {})}
    )


def pod(name="web-0", owner="web", *, ready=False, since=1, revision="new", more=(), **container):
    conditions = [{"type": "Ready", "status": str(ready), "lastTransitionTime": ago(since)}, *more]
    main = {"name": "main", "ready": ready, "restartCount": 0, "state": {}} | container
    status = {"phase": "Running", "conditions": conditions, "containerStatuses": [main]}
    labels = {"labels": {"controller-revision-hash": revision}}
    return owned("Pod", name, owner, metadata=labels, status=status)


def waiting(reason):
    return {"waiting": {"reason": reason, "message": "it quotes a secret"}}


def ended(after=1, at=1, **fields):
    times = {"startedAt": ago(at + after), "finishedAt": ago(at)}
    return {"terminated": {"exitCode": 1, "reason": "Error"} | times | fields}


def stateful_set(current="old", **spec):
    status = {"currentRevision": current, "updateRevision": "new"}
    return owned("StatefulSet", "web", spec=spec, status=status)


RUNS = {"running": {"startedAt": ago(1)}}
LOOPS = {"state": waiting("CrashLoopBackOff"), "lastState": ended(), "restartCount": 2}
UNSCHEDULED = [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]
INITIALIZED = [{"type": "Initialized", "status": "True", "lastTransitionTime": ago(5)}]
CRASH = "in container main (exit code 1)"
NO_IMAGE = "can't get the image of container main (ImagePullBackOff)"
NO_CONFIG = "can't start container main (CreateContainerConfigError)"


@pytest.mark.parametrize(
    ("fields", "reason", "text"),
    [
        ({"state": RUNS, "since": 3000}, "Progressing", "is not Ready"),
        ({"state": ended()}, "Progressing", f"has crashed {CRASH}"),
        (LOOPS | {"restartCount": 1}, "Progressing", f"has crashed {CRASH}"),
        (LOOPS, "Degraded", f"keeps crashing {CRASH}"),
        ({"state": ended(), "restartCount": 2}, "Degraded", f"keeps crashing {CRASH}"),
        (LOOPS | {"state": RUNS, "restartCount": 3}, "Degraded", f"keeps crashing {CRASH}"),
        (
            LOOPS | {"lastState": ended(reason="OOMKilled")},
            "Degraded",
            "keeps crashing in container main (OOMKilled)",
        ),
        # Old restarts are no loop.
        ({"state": ended(after=4000), "restartCount": 9}, "Progressing", f"has crashed {CRASH}"),
        (
            {"state": RUNS, "lastState": ended(at=700), "restartCount": 9},
            "Progressing",
            "is not Ready",
        ),
        ({"state": waiting("ImagePullBackOff"), "since": 59}, "Progressing", NO_IMAGE),
        ({"state": waiting("ImagePullBackOff"), "since": 60}, "Degraded", NO_IMAGE),
        ({"state": waiting("CreateContainerConfigError"), "since": 299}, "Progressing", NO_CONFIG),
        ({"state": waiting("CreateContainerConfigError"), "since": 300}, "Degraded", NO_CONFIG),
        (
            {"state": waiting("no such: secret")},
            "Progressing",
            "can't start container main (for an unknown reason)",
        ),
        (
            {"state": waiting("ImagePullBackOff"), "since": 900, "more": INITIALIZED},
            "Progressing",
            NO_IMAGE,
        ),
        ({"more": UNSCHEDULED, "since": 299}, "Progressing", "can't be scheduled"),
        ({"more": UNSCHEDULED, "since": 300}, "Degraded", "can't be scheduled"),
    ],
)
def test_the_cause_is_named_and_fails_once_it_lasts(fields, reason, text):
    found = Pods.among(stateful_set(), [pod("web-1", ready=True), pod(**fields)], [])
    assert found.trouble(NOW) == (reason, f"has the Pod web-0, which {text}")
    assert (found.next_look_in(NOW) is None) == (reason == "Degraded")

    alone = pod(**fields)
    assert Pods.among(alone, [], []).trouble(NOW) == (reason, text)


@pytest.mark.parametrize(("since", "seconds"), [(0, 5), (30, 15), (58, 2)])
def test_looks_get_rarer_but_none_misses_the_moment_of_failure(since, seconds):
    pods = [pod(state=waiting("ErrImagePull"), since=since)]
    assert Pods.among(stateful_set(), pods, []).next_look_in(NOW) == seconds


def test_only_the_newest_replica_set_can_degrade_a_deployment():
    def replica_set(name, number, owner="web"):
        revision = {"deployment.kubernetes.io/revision": str(number)}
        return owned("ReplicaSet", name, owner, metadata={"annotations": revision})

    sets = [replica_set("tenth", 10), replica_set("ninth", 9), replica_set("alien", 11, "other")]

    def trouble(owner):
        return Pods.among(owned("Deployment", "web"), [pod(owner=owner, **LOOPS)], sets).trouble(
            NOW
        )

    assert trouble("tenth")[0] == "Degraded"
    assert trouble("ninth") == (
        "Progressing",
        f"has the Pod web-0, which keeps crashing {CRASH}; that Pod is of an earlier revision",
    )
    assert trouble("alien") is None


def test_a_job_decides_by_itself_how_often_it_may_crash():
    job = owned("Job", "web")
    assert Pods.among(job, [pod(**LOOPS)], []).trouble(NOW)[0] == "Progressing"
    no_image = pod(state=waiting("ErrImagePull"), since=60)
    assert Pods.among(job, [no_image], []).trouble(NOW)[0] == "Degraded"


@pytest.mark.parametrize(("since", "reason"), [(299, "Progressing"), (300, "Degraded")])
def test_a_quota_is_named_without_its_text(since, reason):
    refusal = {"type": "ReplicaFailure", "status": "True", "lastTransitionTime": ago(since)}
    refusal["message"] = 'pods "web-x" is forbidden: exceeded quota: compute'
    deployment = owned("Deployment", "web", status={"conditions": [refusal]})
    expected = reason, "can't create its Pods: a quota is used up"
    assert Pods.among(deployment, [], []).trouble(NOW) == expected


def test_a_restart_that_readiness_never_showed_begins_the_soak_again():
    restarted = pod(ready=True, since=100, state={"running": {"startedAt": ago(7)}})
    assert Pods.among(stateful_set(), [restarted], []).steady_since == NOW - 7


@pytest.mark.parametrize(
    ("workload", "pods", "goes"),
    [
        (stateful_set(), [pod(revision="bad")], True),
        (stateful_set(), [pod(revision="bad", ready=True)], False),
        (stateful_set(), [pod(**LOOPS)], False),
        (stateful_set(), [pod(revision="old")], False),
        (stateful_set(), [pod(revision="old", **LOOPS)], True),
        (stateful_set(), [pod(revision="old", since=300)], True),
        (stateful_set(), [pod(revision="old", since=300), pod("web-1")], False),
        (stateful_set(), [pod(owner="another", revision="bad")], False),
        (stateful_set(updateStrategy={"type": "OnDelete"}), [pod(revision="bad")], False),
        (
            stateful_set(updateStrategy={"rollingUpdate": {"partition": 1}}),
            [pod(revision="bad")],
            False,
        ),
    ],
)
def test_which_pod_of_a_stateful_set_is_deleted(workload, pods, goes):
    assert Pods.among(workload, pods, []).blocking_the_update(NOW) == pods[:goes]


async def test_a_healthy_workload_that_is_not_on_trial_needs_no_client_and_no_timer():
    assert await examine_pods(None, stateful_set(), known=None, soak=0) == PodFindings()


def gate_of(obj):
    ref = ObjectRef.of(obj)
    return gate_trouble(ref, obj, trouble_of(ref, obj))


@pytest.mark.parametrize(("ready", "passes"), [(0, False), (2, True)])
def test_under_on_delete_the_ready_pods_decide(ready, passes):
    spec = {"replicas": 2, "updateStrategy": {"type": "OnDelete"}}
    counts = {"observedGeneration": 1, "replicas": 2, "readyReplicas": ready}
    counts |= {"desiredNumberScheduled": 2, "currentNumberScheduled": 2}
    counts |= {"numberReady": ready, "numberAvailable": ready}
    for kind in ("StatefulSet", "DaemonSet"):
        assert (gate_of(owned(kind, "web", spec=spec, status=counts)) is None) == passes


@pytest.mark.parametrize(
    ("beside", "passes"),
    [
        ({"type": "Synced", "status": "True", "observedGeneration": 2}, True),
        ({"type": "Synced", "status": "True", "observedGeneration": 1}, False),
        ({"type": "Synced", "status": "False"}, False),
        ({"type": "Stalled", "status": "True"}, False),
    ],
)
def test_ready_alone_is_not_enough(beside, passes):
    status = {"conditions": [{"type": "Ready", "status": "True"}, beside]}
    database = owned(
        "Database", "db", apiVersion="example.com/v1", metadata={"generation": 2}, status=status
    )
    assert (gate_of(database) is None) == passes


def test_custom_resources_go_before_the_workloads_of_their_wave():
    custom = ObjectRef("example.com/v1", "Gadget", "team", "main")
    webhook = ObjectRef(
        "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", "x"
    )
    controller = ObjectRef("apps/v1", "Deployment", "team", "controller")
    account = ObjectRef("v1", "ServiceAccount", "team", "controller")

    everything = [account, controller, custom, webhook]
    assert in_cleanup_order(everything, {}) == [[custom, webhook], [account, controller]]
    assert in_cleanup_order([account, custom], {}) == [[account, custom]]
