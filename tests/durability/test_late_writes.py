"""A step that has been superseded, by another worker or by a newer input, changes nothing."""

import asyncio
from contextlib import suppress

import pytest

from activities.observe import observe
from activities.runtime.contracts.instances import ObserveRequest
from activities.runtime.failure import Superseded
from activities.runtime.toolbox import Toolbox
from crds.refs import ObjectRef, Subject
from kube.client import connect
from tests.cluster.support import Tenant, key_ref, uid
from tests.support.cluster import inventory
from tests.support.manifests import (
    annotated,
    config_map,
    deployment,
    instance,
    secret,
    stream,
    template,
)

PATIENCE = 120
COUNTED = """
    {{ range until (int .parameters.count) }}
    ---
    apiVersion: v1
    kind: Secret
    metadata: {name: "{{ $.instance.name }}-{{ . }}"}
    stringData: {key: "{{ $.parameters.text }}"}
    {{ end }}
"""
# With more than 50 objects, a step is a regular activity. Each has (count, text) before and after.
DETOURS = {
    "delete": ((3, "a"), (0, "a")),
    "deletes": ((60, "a"), (0, "a")),
    "update": ((1, "a"), (1, "b")),
    "create": ((1, "a"), (2, "a")),
    "leak": ((1, "a"), (2, "a")),
}


@pytest.mark.early
def test_a_paused_worker_wakes_to_no_effect(cluster, proxy, new_operator, namespace):
    def bind(name, count, text):
        return cluster.apply(instance(name, namespace, "app", {"count": count, "text": text}))

    def secrets():
        found = cluster.list("Secret", namespace)
        return {each["metadata"]["name"]: (uid(each), each["data"]) for each in found}

    def is_ours(call):
        return call.is_write and f"/namespaces/{namespace}/secrets/" in call.path

    def held():
        """Without the writes of an attempt that has run out of time."""
        calls = [call for call in proxy.held if not call.is_abandoned]
        return {call: call.path.rpartition("/")[2] for call in calls}

    new_operator("watcher")
    sleeper = new_operator("worker", kubeconfig=proxy.kubeconfig)
    parameters = [{"name": "count"}, {"name": "text"}]
    sync = {"mode": "revert", "pruneLimit": "100%"}  # Otherwise an empty render deletes nothing.
    cluster.apply(template("app", namespace, COUNTED, parameters=parameters, mode=None, sync=sync))
    for made in [bind(name, *before) for name, (before, _) in DETOURS.items()]:
        cluster.wait_ready(made, PATIENCE)
    wanted = secrets()

    proxy.rule = lambda call: proxy.hold if is_ours(call) else None
    for name, (_, after) in DETOURS.items():
        bind(name, *after)
    cluster.wait_for(
        lambda: {name.partition("-")[0] for name in held().values()} == DETOURS.keys(), PATIENCE
    )
    with sleeper.paused():
        made = {name: bind(name, *before) for name, (before, _) in DETOURS.items()}
        cluster.delete(made["leak"])
        del wanted["leak-0"]
        new_operator("worker")
        cluster.wait_gone(made.pop("leak"), timeout=PATIENCE)
        for each in made.values():
            cluster.wait_ready(each, PATIENCE)
        late = held()
        proxy.heal()
        cluster.wait_for(lambda: all(call.status for call in late))
    sleeper.stop()  # It ends the steps that it has begun.

    landed = {name for call, name in late.items() if call.succeeded}
    assert landed == {"create-1", "leak-1"} & {*late.values()}, "only a create has no precondition"
    cluster.wait_for(lambda: secrets() == wanted, PATIENCE)


@pytest.mark.parametrize("restored", ["label", "source"])
def test_a_prune_stops_when_any_input_is_restored(
    cluster, webhook, new_operator, namespace, restored
):
    watcher, team = new_operator("watcher"), Tenant(cluster, namespace)
    new_operator("worker")
    source = cluster.apply(config_map("source", namespace, {"key": "yes"}))
    condition = '{{ if and (eq .parameters.a "yes") (eq .instance.labels.b "yes") }}'
    team.publish(
        config_map("always"),
        f"{condition}\n{stream(secret('wanted'))}{{{{ end }}}}",
        parameters=[{"name": "a"}],
    )
    app = team.bind(parameters=[key_ref("a", "ConfigMap", "source")])

    def switch(value):
        if restored == "source":
            cluster.patch(source, {"data": {"key": value}})
        else:
            cluster.patch(app, {"metadata": {"labels": {"b": value}}})

    cluster.patch(app, {"metadata": {"labels": {"b": "yes"}}})
    original = cluster.wait_exists("Secret", "wanted", namespace)
    webhook.reject_deletes("wanted")
    switch("no")
    team.fails(app, "DisposalFailed")

    watcher.stop()  # So that no signal cancels the prune.
    switch("yes")

    cluster.wait_until(app, lambda live: live["status"]["phase"] == "Ready", PATIENCE)
    assert uid(team.get("Secret", "wanted")) == uid(original)
    assert ("Secret", "wanted") in inventory(cluster.get(app))


@pytest.mark.parametrize("wave", [0, 1], ids=["applied", "awaited"])
def test_a_late_observation_overlooks_no_orphan_that_is_wanted_again(stack, cluster, team, wave):
    """A paused worker's workflow task goes on with the orphans that it knew."""
    unready = deployment("db", replicas=1)  # No controller runs it.
    team.publish(unready, annotated(config_map("later"), wave=wave))
    app = team.waits(team.bind(), "WaitingForWave") if wave else cluster.wait_ready(team.bind())
    subject = Subject(team.namespace, app["metadata"]["name"], uid(app))
    request = ObserveRequest(subject, orphans=(ObjectRef.of(team.get("Deployment", "db")),))

    async def look():
        async with connect(stack.env["KUBECONFIG"]) as kube:
            with suppress(Superseded):  # The operator has written the status meanwhile.
                return await observe(Toolbox(kube, None, frozenset()), request)

    seen = cluster.wait_for(lambda: asyncio.run(look()))

    assert bool(seen.obstacle) == bool(wave)
    assert cluster.get(app)["status"]["gate"]["state"] == "Waiting"
