"""Each scene drives a workflow down one path, and returns the runs to record by name."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from objects.digests import digest_of
from tests.histories.temporal import Temporal, events_of
from tests.support.cluster import Cluster
from tests.support.manifests import (
    GROUP,
    annotated,
    config_map,
    instance,
    instance_set,
    job,
    secret,
    service,
    template,
)
from tests.support.receiver import Receiver
from tests.support.webhook import Webhook

_HELD = {"metadata": {"finalizers": ["example.com/hold"]}}
_LET_GO = {"metadata": {"finalizers": None}}


@dataclass
class Stage:
    cluster: Cluster
    temporal: Temporal
    namespace: str
    directory: Path

    def render(self, *documents, **spec):
        return self.cluster.apply(template("app", self.namespace, *documents, **spec))

    def bind(self):
        return self.cluster.apply(instance("app", self.namespace, "app"))

    def get(self, kind, name):
        return self.cluster.get(kind, name, self.namespace)

    def wait_step(self, obj, step):
        self.cluster.wait_for(lambda: self.temporal.step(obj).startswith(step))

    def settled(self, obj):
        self.wait_step(obj, "Waiting for changes")
        return self.temporal.history(obj)

    def ended(self, obj):
        self.cluster.wait_for(lambda: self.temporal.describe(obj).close_time)
        return self.temporal.history(obj)

    def wait_retried(self, obj):
        self.cluster.wait_for(lambda: self.temporal.pending(obj)[0].attempt > 1)

    def nudge(self, obj, number):
        self.cluster.patch(obj, {"metadata": {"annotations": {"example.com/nudge": str(number)}}})


def first_apply(stage):
    stage.render(config_map("settings"), service("web"), mode="off")
    return {"first-apply": stage.settled(stage.cluster.wait_ready(stage.bind()))}


def polling(stage):
    output = {
        "name": "endpoint",
        "from": {"apiVersion": "v1", "kind": "Service", "name": "web"},
        "fields": [{"name": "ip", "jsonPath": "{.status.loadBalancer.ingress[*].ip}"}],
    }
    stage.render(service("web", type="LoadBalancer"), outputs=[output])
    made = stage.cluster.wait_ready(stage.bind())
    stage.cluster.wait_for(lambda: len(events_of(stage.temporal.history(made), "timer_fired")) > 1)
    address = {"loadBalancer": {"ingress": [{"ip": "198.51.100.24"}]}}
    stage.cluster.patch_status(stage.get("Service", "web"), address)
    return {"polling": stage.settled(made)}


def blocked_cleanup(stage):
    """Blocked, interrupted by a new pass, blocked again, and cleared."""
    stage.render(config_map("kept"), config_map("orphan"))
    made = stage.cluster.wait_ready(stage.bind())
    with Webhook(stage.cluster, stage.namespace, stage.directory) as webhook:
        webhook.reject_deletes("orphan")
        stage.render(config_map("kept"))
        stage.wait_retried(made)
        stage.render(config_map("kept"), config_map("added"))
        stage.cluster.wait_exists("ConfigMap", "added", stage.namespace)
        stage.wait_step(made, "Blocked")
        webhook.allow()
        return {"blocked-cleanup": stage.settled(stage.cluster.wait_ready(made))}


def finalization(stage):
    stage.render(config_map("settings"), service("web"))
    made = stage.cluster.wait_ready(stage.bind())
    stage.cluster.delete(made)
    return {"finalization": stage.ended(made)}


def blocked_finalization(stage):
    stage.render(config_map("held"))
    made = stage.cluster.wait_ready(stage.bind())
    held = stage.cluster.patch(stage.get("ConfigMap", "held"), _HELD)
    stage.cluster.delete(made)
    stage.wait_step(made, "Blocked")
    stage.cluster.patch(held, _LET_GO)
    return {"blocked-finalization": stage.ended(made)}


def continue_as_new(stage):
    stage.render(config_map("settings"))
    made = stage.cluster.wait_ready(stage.bind())
    first_run, numbers = stage.temporal.describe(made).run_id, itertools.count()

    def nudged_into_a_new_run():
        stage.nudge(made, next(numbers))
        stage.wait_step(made, "Waiting for changes")
        return stage.temporal.describe(made).run_id != first_run

    stage.cluster.wait_for(nudged_into_a_new_run, timeout=90)
    return {
        "continue-as-new": stage.temporal.history(made, first_run),
        "continued": stage.settled(made),
    }


def failing_pass(stage):
    """Fails in render, then in apply until a timer has retried it, and is mended."""
    made = stage.cluster.wait_reason(stage.bind(), "TemplateNotFound")
    stage.render(config_map("Not_A_Name"))
    stage.cluster.wait_reason(made, "ApplyFailed")
    stage.cluster.wait_for(lambda: events_of(stage.temporal.history(made), "timer_fired"))
    stage.render(config_map("settings"))
    return {"failing-pass": stage.settled(stage.cluster.wait_ready(made))}


def large_apply(stage):
    stage.render(*(config_map(f"part-{number}") for number in range(60)))
    made = stage.cluster.wait_ready(stage.bind())
    stage.cluster.delete(made)
    return {"large-apply": stage.ended(made)}


def drift_fight(stage):
    stage.render(config_map("settings"))
    made = stage.cluster.wait_ready(stage.bind())
    for _ in range(6):  # The last repair is one that had to wait.
        edited = stage.cluster.patch(stage.get("ConfigMap", "settings"), {"data": {"key": "mine"}})
        stage.cluster.wait_until(edited, lambda live: live["data"]["key"] == "value")
    stage.cluster.wait_reason(made, "DriftFight", "Synced")
    return {"drift-fight": stage.settled(made)}


def repair(stage):
    """Drift is repaired while a change is refused."""
    stage.render(config_map("settings"))
    made = stage.cluster.wait_ready(stage.bind())
    stage.render(config_map("settings"), config_map("Not_A_Name"))
    stage.cluster.wait_reason(made, "ApplyFailed")
    stage.cluster.delete(stage.get("ConfigMap", "settings"))
    stage.cluster.wait_exists("ConfigMap", "settings", stage.namespace)
    stage.render(config_map("settings"))
    return {"repair": stage.settled(stage.cluster.wait_ready(made))}


def waits(stage):
    """Waits for a dependency, then for a wave that times out, and gets a new version."""
    sync = {"mode": "revert", "waveTimeout": "1s"}
    stage.render(job("migrate"), annotated(config_map("later"), wave=1), mode=None, sync=sync)
    made = stage.cluster.apply(instance("app", stage.namespace, "app", dependsOn=[{"name": "db"}]))
    stage.cluster.wait_reason(made, "DependencyNotReady")
    stage.cluster.apply(template("db", stage.namespace, config_map("db")))
    stage.cluster.apply(instance("db", stage.namespace, "db"))
    stage.cluster.wait_reason(made, "WaveFailed")
    stage.render(config_map("first"), annotated(config_map("later"), wave=1))
    stage.cluster.delete(stage.cluster.wait_ready(made))
    return {"waits": stage.ended(made)}


def rollout(stage):
    """One through a soak and an approval to its end, and one that is rolled back."""
    stages = [{"name": "canary", "count": 1, "soak": "1s"}, {"name": "last", "approval": True}]
    made = stage.render(config_map("{{ .instance.name }}"), rollout={"stages": stages})
    for name in ("app", "other"):
        stage.cluster.wait_ready(stage.cluster.apply(instance(name, stage.namespace, "app")))
    workflow, runs = made | {"kind": "Rollout"}, {}

    def status_at(phase):
        return stage.cluster.wait_reason(made, phase, "RolledOut")["status"]["rollout"]

    for name, verb, end in (
        ("rollout", "approve", "Complete"),
        ("rollback", "abort", "RolledBack"),
    ):
        stage.render(
            config_map("{{ .instance.name }}", data={"of": name}), rollout={"stages": stages}
        )
        status = status_at("WaitingForApproval")
        value = status["id"] + f"/{status['approval']}" * (verb == "approve")
        stage.cluster.patch(made, {"metadata": {"annotations": {f"{GROUP}/rollout-{verb}": value}}})
        status_at(end)
        runs[name] = stage.ended(workflow)
    return runs


def controls(stage):
    """A stage is measured in vain until it is approved, and its first notice is tried twice."""
    with Receiver() as receiver:
        stage.cluster.apply(secret("chat", stage.namespace, {"address": receiver.url}))
        receiver.answer = 503, {}, b""
        server = {"address": receiver.url, "query": "1"}
        metric = {"name": "errors", "thresholdRange": {"max": 1}, "interval": "1s"}
        stages = [{"name": "all", "analysis": [metric | {"prometheus": server}]}]
        settings = {"stages": stages, "notify": [{"secretRef": {"name": "chat"}}]}
        stage.render(config_map("old"), rollout=settings)
        stage.cluster.wait_ready(stage.bind())
        made = stage.render(config_map("new"), rollout=settings)
        status = stage.cluster.wait_reason(made, "WaitingForApproval", "RolledOut")["status"][
            "rollout"
        ]
        stage.cluster.wait_for(lambda: "/" in [path for path, _, _ in receiver.posts])
        receiver.answer = 200, {}, b""
        notice = digest_of(f"{status['id']}/{status['phase']}/{status['approval']}", "chat")[:16]
        posted = stage.ended(f"notification/{made['metadata']['uid']}/{notice}")
        approval = {f"{GROUP}/rollout-approve": f"{status['id']}/{status['approval']}"}
        stage.cluster.patch(made, {"metadata": {"annotations": approval}})
        return {"controls": stage.ended(made | {"kind": "Rollout"}), "notification": posted}


def instance_set_life(stage):
    """One member is invalid until a retry's timer has fired, and then it leaves."""

    def listing(*elements):
        generators = [{"list": {"elements": [{"name": "stays"}, *elements]}}]
        spec = {"generators": generators, "removal": {"gracePeriod": "1s"}}
        return stage.cluster.apply(instance_set("all", stage.namespace, "app", **spec))

    stage.render(config_map("{{ .instance.name }}"))
    made = stage.cluster.wait_reason(listing({"name": "goes"}), "Reconciled")
    listing({"name": "goes", "parameters": [{"name": "no-value"}]})
    stage.cluster.wait_for(lambda: events_of(stage.temporal.history(made), "timer_fired"))
    listing()
    stage.cluster.wait_gone("TemplateInstance", "goes", stage.namespace)
    stage.cluster.delete(made)
    return {"set": stage.ended(made)}


def template_life(stage):
    made = stage.cluster.wait_reason(stage.render("{{ oops"), "ValidationFailed", "Valid")
    stage.cluster.wait_reason(stage.render(config_map("settings")), "ValidationSucceeded", "Valid")
    stage.cluster.delete(made)
    return {"template": stage.ended(made)}


SCENES = {
    "first-apply": first_apply,
    "polling": polling,
    "blocked-cleanup": blocked_cleanup,
    "finalization": finalization,
    "blocked-finalization": blocked_finalization,
    "continue-as-new": continue_as_new,
    "failing-pass": failing_pass,
    "large-apply": large_apply,
    "drift-fight": drift_fight,
    "repair": repair,
    "waits": waits,
    "rollout": rollout,
    "controls": controls,
    "set": instance_set_life,
    "template": template_life,
}
