"""What others may do to a set's instance."""

from tests.cluster.support import grant, rule, uid
from tests.sets.support import size
from tests.support.manifests import GROUP


def test_a_tenant_can_neither_edit_suspend_nor_delete_it(tenants, cluster):
    def as_tenant(*arguments):
        user = f"--as=system:serviceaccount:{tenants.namespace}:tenant"
        return cluster.kubectl(*arguments, "-n", tenants.home("a"), user, check=False)

    [made] = tenants.start("a")
    cluster.wait_reason(tenants.ref, "PolicyActive", "EnforcementActive")
    rules = rule(GROUP, "templateinstances", "*"), rule("", "namespaces", "*")
    grant(cluster, tenants.namespace, "tenant", *rules)
    patch = "patch", "tpli", tenants.name, "--type=merge", "-p"

    for arguments in [
        (*patch, '{"spec": {"suspend": true}}'),
        (*patch, '{"spec": {"parameters": [{"name": "size", "value": "huge"}]}}'),
        ("label", "tpli", tenants.name, f"{GROUP}/set-name-"),
        ("annotate", "tpli", tenants.name, f"{GROUP}/set-stamp-"),
        ("delete", "tpli", tenants.name),
    ]:
        assert "manages this instance" in as_tenant(*arguments).stderr, arguments
    assert tenants.instance("a")["spec"] == made["spec"] and tenants.are_intact([made])

    asks = "annotate", "tpli", tenants.name, "reconcile.stakater.com/timestamp=now"
    assert as_tenant(*asks).returncode == 0
    assert as_tenant("delete", "namespace", tenants.home("a"), "--wait=false").returncode == 0
    cluster.wait_gone("Namespace", tenants.home("a"), timeout=90)


def test_an_editor_of_the_set_may_suspend_and_their_other_edits_are_undone(tenants, cluster, cli):
    first, second = tenants.start("ab", parameters=size("one"))

    assert cli("suspend", "--set", tenants.name, "-n", tenants.home("a")).code == 0
    cluster.patch(first, {"spec": {"parameters": size("by hand")}})
    cluster.wait_until(first, lambda live: live["spec"]["parameters"] == size("one"))
    tenants.edit(parameters=size("two"))
    tenants.shows("Reconciled", members=2, ready=1, suspended=1)
    assert tenants.sizes("ab") == ["one", "two"]

    assert cli("resume", "--set", f"platform/{tenants.name}", "-A").code == 0
    tenants.wait_sizes("ab", "two", "two")
    cluster.delete(second)
    cluster.wait_for(lambda: (again := tenants.instance("b")) and uid(again) != uid(second))
    tenants.shows("Reconciled", ready=2, suspended=0)
