"""A release wrote everything as the operator. What the tenant identity may not write, stays."""

import subprocess

import pytest

from template_operator.stack.operator import PROGRAM
from tests.cluster.support import HOLD, Tenant, rule, set_finalizers, uid
from tests.identity.support import ALL, AS_DEPLOYER, PLAIN, TENANT, Author, quota
from tests.support.cluster import Cluster
from tests.support.manifests import config_map, manifest

pytestmark = [pytest.mark.cluster, pytest.mark.release_check, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def before(dev):
    cluster = Cluster(dev)
    for name in ("platform", "plain", "refused", "leaving"):
        cluster.apply(manifest("v1", "Namespace", name))
    Author(cluster, "plain").run(config_map("a"))
    Author(cluster, "refused").run(quota(), config_map("a"))

    # Its deletion is under way at the upgrade, and it has neither a Template nor a saved render.
    leaving = Tenant(cluster, "leaving")
    app = leaving.run(quota(), mode="off")
    set_finalizers(cluster, leaving.get("ResourceQuota", "compute"), HOLD)
    cluster.delete(app)
    leaving.remove(cluster.get("Template", "leaving", "platform"))

    command = [*PROGRAM, "check-upgrade", "--trusted-namespaces=platform"]
    listed = subprocess.run([*command, "--kubeconfig", dev.env["KUBECONFIG"]], capture_output=True)
    kept = uid(cluster.get("ResourceQuota", "compute", "refused"))
    dev.upgrade()
    return listed, kept


def test_the_command_has_listed_what_is_refused(before):
    listed = before[0]
    assert (listed.returncode, listed.stdout) == (
        1,
        b"Template refused/own writes resourcequotas\n",
    )


def test_what_edit_may_write_goes_on(cluster):
    author = Author(cluster, "plain")
    author.publish(config_map("a", data={"key": "new"}))
    app = cluster.wait_ready(author.get("TemplateInstance", "app"))
    assert (app["status"]["appliedAs"]["user"], author.data("a")) == (TENANT, {"key": "new"})


def test_what_is_refused_stays_until_it_has_an_account(cluster, before):
    author = Author(cluster, "refused")
    app = author.get("TemplateInstance", "app")
    assert "applyAs" in author.fails(app, "ApplyFailed")

    author.give(PLAIN, rule("", "resourcequotas", ALL))
    author.publish(quota(), config_map("a"), applyAs=AS_DEPLOYER)
    cluster.wait_ready(app)
    assert uid(author.get("ResourceQuota", "compute")) == before[1]


def test_a_deletion_that_was_under_way_ends_as_the_operator(cluster):
    app = cluster.get("TemplateInstance", "app", "leaving")
    set_finalizers(cluster, cluster.get("ResourceQuota", "compute", "leaving"))
    cluster.wait_gone(app, timeout=120)
