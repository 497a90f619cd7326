"""Separate watchers and workers on an existing Temporal, from install to uninstall."""

import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

from template_operator.stack.certificates import write_serving_certificate
from tests.support.cluster import ApiError
from tests.support.manifests import config_map, instance, instance_set, secret, template
from tests.support.pod import Pod
from tests.support.scenarios import load_balancer_address_appears, shrinking_prunes_the_orphan
from tests.support.tls_proxy import tls_proxy

INSTALL_PAGE = Path(__file__).parents[2] / "docs" / "install.md"


@contextmanager
def temporal_behind_mutual_tls(stack, cluster, namespace, folder):
    """Yields the chart's `temporal` values."""
    server = folder / "server.crt", folder / "server.key"
    client = folder / "tls.crt", folder / "tls.key"
    write_serving_certificate(*server)
    write_serving_certificate(*client)
    cluster.apply(secret("ca", namespace, {"ca.crt": server[0].read_text()}))
    cluster.apply(secret("client", namespace, {path.name: path.read_text() for path in client}))
    with tls_proxy(stack.temporal.port, *server, client[0]) as address:
        tls = {"caSecretName": "ca", "clientSecretName": "client", "serverName": "localhost"}
        yield {"address": address, "tls": tls}


def status_of(cluster, *request, **options):
    try:
        cluster.request(*request, **options)
    except ApiError as error:
        return error.status
    return 200


def wait_until_revoked(cluster, token):
    headers = {"Authorization": f"Bearer {token}"}
    cluster.wait_for(lambda: status_of(cluster, "GET", "/api", headers=headers) == 401)


def follow_the_manual(stack, heading):
    section = INSTALL_PAGE.read_text().partition(f"# {heading}\n")[2]
    script = re.search(r"(?s)```sh\n(.*?)```", section)[1]
    env = stack.env | {"KUBECACHEDIR": str(stack.state_dir / "kubectl-cache")}
    subprocess.run(["sh", "-ec", script], env=env, check=True, timeout=60)


def test_mutual_tls_rotated_tokens_and_uninstall(stack, cluster, release, namespace, tmp_path):
    with temporal_behind_mutual_tls(stack, cluster, release.namespace, tmp_path) as temporal:
        release.install(temporal=temporal)
        with (
            Pod(stack, cluster, release.pod("watcher"), tmp_path, in_cluster=False) as watcher,
            Pod(stack, cluster, release.pod("worker"), tmp_path) as worker,
        ):
            load_balancer_address_appears(cluster, tmp_path)

            for token in [watcher.rotate_token(), worker.rotate_token()]:
                wait_until_revoked(cluster, token)
            # Open watches outlive their token, but readiness takes a fresh login.
            cluster.wait_for(
                lambda: all(pod.answers("http", "/readyz") for pod in (watcher, worker))
            )
            shrinking_prunes_the_orphan(cluster, tmp_path)

            locked = cluster.apply(template("locked", namespace, config_map("kept"), mode="strict"))
            made = cluster.wait_ready(cluster.apply(instance("locked", namespace, locked)))
            cluster.apply(template("member", namespace, config_map("member")))
            generators = [{"list": {"elements": [{}]}}]
            the_set = instance_set("all", namespace, "member", generators=generators)
            cluster.wait_reason(cluster.apply(the_set), "Reconciled")
            kept = cluster.get("ConfigMap", "kept", namespace)
            trial = ("DELETE", f"/api/v1/namespaces/{namespace}/configmaps/kept")
            cluster.wait_for(lambda: status_of(cluster, *trial, dryRun="All") != 200)
        assert (watcher.process.exit_code, worker.process.exit_code) == (0, 0)

    release.uninstall()
    assert cluster.list("Deployment", release.namespace) == []
    for survivor in (*cluster.list("CustomResourceDefinition"), locked, made, kept, the_set):
        assert "deletionTimestamp" not in cluster.get(survivor)["metadata"]
    assert status_of(cluster, *trial, dryRun="All") != 200

    follow_the_manual(stack, "Lift strict policies")
    cluster.wait_for(lambda: status_of(cluster, *trial, dryRun="All") == 200)
    follow_the_manual(stack, "Lift finalizers")
    follow_the_manual(stack, "Remove the CRDs")
    assert cluster.list("CustomResourceDefinition") == []
    assert cluster.get(kept) == kept
