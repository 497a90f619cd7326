"""When a chart's hooks run, and what a failure, a newer input or a crash does to them."""

import math
from collections import Counter

import pytest

from tests.charts.support import Charts, facts, finish, hook, task
from tests.cluster.support import Tenant, set_finalizers, touch, uid
from tests.support.cluster import condition, inventory
from tests.support.manifests import GROUP, config_map, instance, manifest, template

pytestmark = pytest.mark.usefixtures("nodes")

PATIENCE = 120
EVERY_CHANGE = "pre-install,pre-upgrade"


def runs(team):
    """The name of each Job for which the Job controller has started a Pod, the oldest first."""
    started = [
        each for each in team.events("SuccessfulCreate") if each["involvedObject"]["kind"] == "Job"
    ]
    started.sort(key=lambda each: int(each["metadata"]["resourceVersion"]))
    return [each["involvedObject"]["name"] for each in started]


def test_skipped_hooks_are_named_and_switching_them_on_runs_none(team, charts, cluster, workflows):
    unsound = hook(manifest("absent.example.com/v1", "Thing", "odd"), "post-install")
    charts.add(facts(), task("migrate", EVERY_CHANGE), task("tested", "test"), unsound)
    charts.add(facts(), task("migrate", EVERY_CHANGE), version="2.0.0")
    charts.publish(hooks="Skip")
    app = cluster.wait_ready(team.bind())
    message = team.fails(app, "HooksSkipped", "HooksRun")
    assert message.startswith("These hooks were skipped: Job migrate, Thing odd. ")
    charts.publish("2.0.0", hooks="Skip")
    cluster.wait_ready(app)
    assert team.data("facts")["install"] == "is false"

    charts.publish("2.0.0")
    assert condition(cluster.wait_ready(app), "HooksRun")["status"] == "True"
    assert (team.find("Job", "migrate"), team.data("facts")["install"]) == (None, "is false")
    cluster.wait_ready(team.bind({"tag": "2"}))
    assert runs(team) == ["migrate"]


def test_hooks_run_once_for_each_change_of_chart_or_values(
    stack, team, charts, cluster, operator, workflows
):
    charts.add(
        facts(),
        task("install", "post-install", policy="hook-succeeded"),
        task("upgrade", "pre-upgrade", ttlSecondsAfterFinished=0),
    )
    charts.publish(hooks="Run")
    app = cluster.wait_ready(team.bind())

    def nothing_new(tag):
        cluster.delete(team.get("ConfigMap", "facts"))
        cluster.wait_exists("ConfigMap", "facts", team.namespace)
        workflows.settle(app)
        cluster.wait_ready(team.bind({"tag": tag, "unused": "changed"}))
        operator.stop()
        stack.restart_temporal(wipe=True)
        operator.start()
        cluster.wait_ready(team.bind({"tag": tag}))

    nothing_new("1")
    assert (runs(team), team.data("facts")["install"]) == (["install"], "is true")
    cluster.wait_ready(team.bind({"tag": "2"}))
    for saved in cluster.list("Secret", "template-operator", f"{GROUP}/saved-render={uid(app)}"):
        cluster.delete(saved)
    workflows.settle(app)
    assert (runs(team), team.data("facts")["install"]) == (["install", "upgrade"], "is false")


def test_no_hook_starts_before_the_dry_run_has_passed(team, charts):
    charts.add(config_map("bad", data={"not a key": "value"}), task("migrate", EVERY_CHANGE))
    charts.publish(hooks="Run")
    team.fails(team.bind(), "ApplyFailed")
    assert team.find("Job", "migrate") is None


def test_a_failed_hook_stops_the_pass_until_a_new_input_or_a_reconcile(
    team, charts, cluster, workflows
):
    account = hook(manifest("v1", "ServiceAccount", "runner"), EVERY_CHANGE, -9, "hook-succeeded")
    first = task("first", EVERY_CHANGE, -1, image="task")
    charts.add(
        facts(),
        account,
        first,
        task("migrate", EVERY_CHANGE, 0, "hook-failed"),
        task("upgrade", "pre-upgrade", 5),
    )
    charts.publish(hooks="Run")
    app = team.bind({"tag": "broken"})
    assert f"pre-install hook Job {team.namespace}/migrate has failed" in team.fails(
        app, "HookFailed"
    )
    assert [
        team.find(*each)
        for each in (("ConfigMap", "facts"), ("Job", "migrate"), ("ServiceAccount", "runner"))
    ] == [None] * 3

    workflows.wait_idle(app)
    passes = workflows.steps(app).count("apply")
    cluster.patch(
        manifest("v1", "Namespace", team.namespace), {"metadata": {"labels": {"any": "label"}}}
    )
    cluster.wait_for(lambda: workflows.steps(app).count("apply") > passes)
    assert runs(team) == ["first", "migrate"]
    touch(cluster, app)
    cluster.wait_for(lambda: runs(team) == ["first", "migrate", "migrate"])
    team.fails(app, "HookFailed")

    cluster.wait_ready(team.bind({"tag": "mended"}))
    assert (runs(team)[3:], team.data("facts")["install"]) == (["first", "migrate"], "is true")


def test_newer_inputs_and_a_deletion_wait_for_a_running_hook(team, charts, cluster):
    charts.add(facts(), task("migrate", "pre-upgrade"))
    charts.publish(hooks="Run")
    app = cluster.wait_ready(team.bind())
    team.waits(
        team.bind({"tag": "slow"}),
        "WaitingForHook",
        f"pre-upgrade hook: Job {team.namespace}/migrate",
    )
    running = team.get("Job", "migrate")

    team.waits(team.bind({"tag": "slower"}), "WaitingForHook")
    assert team.data("facts")["tag"] == "is 1"
    assert uid(team.get("Job", "migrate")) == uid(running)
    finish(team, "migrate")
    cluster.wait_for(lambda: uid(team.get("Job", "migrate")) != uid(running))

    cluster.delete(team.waits(app, "WaitingForHook"))
    team.waits(app, "WaitingForHook")
    assert team.find("ConfigMap", "facts")
    finish(team, "migrate")
    cluster.wait_gone(app)
    assert (cluster.list("Job", team.namespace), runs(team)) == ([], ["migrate"] * 2)


@pytest.mark.parametrize("event", ["pre-upgrade", "post-upgrade"])
def test_nothing_is_repaired_after_a_hook_has_failed(team, charts, cluster, workflows, event):
    charts.add(facts(), task("migrate", event))
    charts.publish()
    app = cluster.wait_ready(team.bind())
    team.fails(team.bind({"tag": "broken"}), "HookFailed")
    workflows.wait_idle(app)
    before = Counter(workflows.steps(app))

    cluster.delete(team.get("ConfigMap", "facts"))
    cluster.patch(app, {"metadata": {"annotations": {"example.com/note": "any"}}})

    cluster.wait_for(lambda: {"apply", "repair"} <= set(Counter(workflows.steps(app)) - before))
    workflows.wait_idle(app)
    assert team.find("ConfigMap", "facts") is None
    cluster.wait_ready(team.bind({"tag": "mended"}))
    assert team.data("facts")["tag"] == "is mended"


def test_a_hook_times_out(team, charts):
    charts.add(facts(), task("migrate", EVERY_CHANGE))
    charts.publish(hooks="Run", hookTimeout="1s")
    assert "has not ended within 1s" in team.fails(team.bind({"tag": "slow"}), "HookFailed")


def test_a_hook_obeys_scope_and_ownership(team, charts, cluster):
    theirs = cluster.apply(config_map("theirs", team.namespace))
    charts.add(hook(config_map("theirs"), EVERY_CHANGE))
    charts.add(hook(config_map("far", "platform"), EVERY_CHANGE), version="2.0.0")
    cluster.apply(template("app", team.namespace, **charts.spec(hooks="Run")))
    app = cluster.apply(instance("app", team.namespace, "app"))
    assert "is not this instance's" in team.fails(app, "HookFailed")
    cluster.apply(template("app", team.namespace, **charts.spec("2.0.0", hooks="Run")))
    team.fails(app, "ScopeNotPermitted")
    team.remove(app)
    assert cluster.get(theirs) == theirs


def test_delete_hooks_need_no_template_and_one_that_fails_blocks_visibly(
    team, charts, cluster, operator
):
    charts.add(facts(), task("drain", "pre-delete"), task("sweep", "post-delete", image="broken"))
    published = charts.publish(hooks="Run")
    app = cluster.wait_ready(team.bind())
    with operator.paused():
        cluster.delete(published)
        set_finalizers(cluster, published)
        cluster.delete(app)

    message = team.fails(app, "DeletionBlocked")
    assert ("post-delete hook Job" in message, "skip-delete-hooks=true" in message) == (True, True)
    assert (runs(team), team.find("ConfigMap", "facts")) == (["drain", "sweep"], None)
    cluster.patch(app, {"metadata": {"annotations": {f"{GROUP}/skip-delete-hooks": "true"}}})
    cluster.wait_gone(app)
    assert cluster.list("Job", team.namespace) == []


def test_delete_hooks_are_skipped_in_a_terminating_namespace(team, charts, cluster):
    charts.add(facts(), task("drain", "pre-delete"))
    charts.publish(hooks="Run")
    app = cluster.wait_ready(team.bind())
    cluster.delete("Namespace", team.namespace)
    cluster.wait_gone(app)


@pytest.mark.release_check
def test_a_hook_runs_exactly_once_across_a_kill_at_each_write(
    cluster, proxy, new_operator, new_namespace, repository, tmp_path
):
    """Case N stands still after its Nth write, until one kill hits them all."""

    def namespace_of(call):
        named = call.path + (
            call.body.decode() if "/template-operator/secrets" in call.path else ""
        )
        is_counted = call.is_write and not call.path.endswith("/events")
        return next((name for name in counts if f"{name}/" in named), None) if is_counted else None

    def stand_still(call):
        if (name := namespace_of(call)) is None:
            return None
        counts[name] += 1
        if counts[name] < last_write.get(name, math.inf):
            return None
        return proxy.hold_reply if counts[name] == last_write[name] else proxy.hold

    def install(namespace):
        counts[namespace] = 0
        return cluster.apply(instance("app", namespace, published))

    # Each case that stands still takes up one of the watcher's senders.
    new_operator("watcher", "--bulk-concurrency", "48")
    worker = new_operator("worker", "--concurrency", "64", kubeconfig=proxy.kubeconfig)
    charts, counts, last_write = (
        Charts(Tenant(cluster, new_namespace()), repository, tmp_path),
        {},
        {},
    )
    charts.add(
        facts(),
        task("before", "pre-install", policy="hook-succeeded", ttlSecondsAfterFinished=0),
        task("after", "post-install"),
    )
    published = charts.publish(hooks="Run")
    proxy.rule = stand_still
    cluster.wait_ready(install(new_namespace("reference")), PATIENCE)
    [writes] = counts.values()

    last_write |= {new_namespace("case"): number for number in range(1, writes + 1)}
    made = list(map(install, last_write))

    def has_stopped(app):
        name = app["metadata"]["namespace"]
        return (
            counts[name] >= last_write[name] or condition(cluster.get(app)).get("status") == "True"
        )

    cluster.wait_for(lambda: all(map(has_stopped, made)), PATIENCE)
    worker.kill()
    proxy.heal()
    worker.start()

    for app in made:
        # The hook that its policy deletes is listed for as long as it takes to go.
        listed = inventory(cluster.wait_ready(app, PATIENCE)).keys() - {("Job", "before")}
        assert listed == {("ConfigMap", "facts"), ("Job", "after")}
        team = Tenant(cluster, app["metadata"]["namespace"])
        cluster.wait_gone("Job", "before", team.namespace)
        cluster.wait_for(lambda team=team: runs(team) == ["before", "after"])
