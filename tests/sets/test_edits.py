"""What others may do to a set's instance."""

from tests.cluster.support import grant, rule, uid
from tests.sets.support import size
from tests.support.manifests import GROUP, config_map
from tests.support.temporal_view import TemporalView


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


def test_a_restart_does_not_take_the_set_for_a_template(
    tenants, cluster, stack, proxy, new_operator
):
    def policies():
        found = cluster.list("ValidatingAdmissionPolicy")
        return [uid(each) for each in found if own in each["metadata"]["name"]]

    operator = new_operator("run")
    tenants.start("ab")
    own = uid(cluster.wait_reason(tenants.ref, "PolicyActive", "EnforcementActive"))
    before = policies()
    operator.stop()
    tenants.leave("a")

    # The watcher sees the set's policy, and does other work, before it knows of the set.
    proxy.rule = lambda call: proxy.hold if call.path.endswith("1/templateinstancesets") else None
    new_operator("run", kubeconfig=proxy.kubeconfig)
    cluster.wait_reason(tenants.publish(config_map("a")), "ValidationSucceeded", "Valid")
    cluster.wait_exists("ConfigMap", "a", tenants.home("b"))
    proxy.heal()

    tenants.shows("Reconciled", leaving=1)
    assert before and policies() == before
    assert TemporalView(stack).describe(f"template/platform/{tenants.name}/{own}") is None
