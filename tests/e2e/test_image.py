"""The image in a Pod, installed by the chart with its default values. These tests run in order."""

import json
import subprocess

import pytest

from template_operator.stack.loopback import free_port
from tests.cluster.support import uid
from tests.e2e.image_builds import REPOSITORY, SLIM
from tests.e2e.session import CHART
from tests.e2e.support import container, workload
from tests.support.manifests import manifest, secret
from tests.support.scenarios import SCENARIOS

OPERATOR = ("-n", "template-operator")


def install(stack, chart, *flags):
    name, image = "template-operator", f"--set=image.repository={REPOSITORY}"
    line = ("upgrade", "--install", name, chart, *OPERATOR, "--create-namespace", image)
    stack.run("helm", *line, "--wait", "--timeout=3m", *flags)


def replay(stack, cluster):
    """Does what the manual says for the embedded Temporal."""
    port = free_port()
    forward = ["port-forward", *OPERATOR, "deployment/template-operator", f"{port}:7233"]
    command = [stack.bin_dir / "kubectl", f"--kubeconfig={stack.kubeconfig}", *forward]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as forwarding:
        try:
            forwarding.stdout.readline()
            stack.env["TEMPORAL_ADDRESS"] = f"127.0.0.1:{port}"
            return json.loads(stack.run("template-operator", "replay", "-o", "json"))
        finally:
            del stack.env["TEMPORAL_ADDRESS"]
            forwarding.terminate()


def test_the_slim_image_adds_under_500_mb(stack, record_property):
    sizes = json.loads((stack.state_dir / "sizes.json").read_text())
    record_property("bytes", sizes)
    assert sizes[SLIM] < 500_000_000


def test_an_upgrade_from_the_last_version_touches_nothing(stack, cluster, team):
    install(stack, stack.state_dir / "earlier" / "deploy" / "chart")
    objects = (
        secret("login", data={"password": "{{ randAlphaNum 20 }}"}),
        workload("Deployment", container()),
    )
    app = team.passes(team.run(*objects))
    [pod], login = team.pods("app"), team.get("Secret", "login")

    install(stack, CHART)

    stack.run("template-operator", "reconcile", "app", "-n", team.namespace, "--wait")
    assert list(map(uid, team.pods("app"))) == [uid(pod)]
    assert (uid(team.get("Secret", "login")), team.get("Secret", "login")["data"]) == (
        uid(login),
        login["data"],
    )
    replayed = replay(stack, cluster)
    assert (replayed["replayed"] >= 2, replayed["failures"]) == (True, [])
    team.remove(app)
    assert team.pods("app") == []


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_scenario(scenario, cluster, tmp_path):
    cluster.apply(manifest("v1", "Namespace", "provider"))
    scenario(cluster, tmp_path)


def test_the_slim_image_runs_with_a_temporal_apart(stack, cluster, team):
    serve = ["temporal", "server", "start-dev", "--ip=0.0.0.0", "--headless"]
    image = cluster.get("Deployment", "template-operator", "template-operator")["spec"]["template"][
        "spec"
    ]["containers"][0]["image"]
    main = {
        "name": "main",
        "image": image,
        "command": serve,
        "env": [{"name": "USER", "value": "temporal"}],
    }
    server = cluster.create(
        manifest("v1", "Pod", "temporal", team.namespace, spec={"containers": [main]})
    )
    address = cluster.wait_for(lambda: cluster.get(server)["status"]["podIP"])

    one_each = ("--set=watcher.replicas=1", "--set=worker.replicas=1")
    install(
        stack, CHART, f"--set=image.tag={SLIM}", f"--set=temporal.address={address}:7233", *one_each
    )

    team.remove(team.passes(team.run(workload("Deployment", container()))))
