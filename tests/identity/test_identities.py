"""As whom a Template writes, and what happens when that identity lacks a right."""

import base64

import pytest

from tests.cluster.support import (
    RBAC,
    Tenant,
    checkpoint,
    kubeconfig_as,
    output,
    refusal,
    rule,
    touch,
    uid,
    widget,
    widgets,
)
from tests.identity.support import (
    ALL,
    AS_DEPLOYER,
    PLAIN,
    TENANT,
    Author,
    quota,
    role_binding,
    user_of,
)
from tests.support.cluster import condition, inventory
from tests.support.manifests import (
    EVERYWHERE,
    GROUP,
    config_map,
    deployment,
    instance,
    job,
    manifest,
    secret,
    stateful_set,
    template,
)
from tests.support.pages import follow


def test_a_tenant_renders_what_edit_may_and_it_is_watched(author, cluster):
    rules = [{"host": "shop.example.com"}]
    ingress = manifest("networking.k8s.io/v1", "Ingress", "shop", spec={"rules": rules})
    app = author.run(stateful_set("db"), job("migrate"), ingress)
    assert app["status"]["appliedAs"]["user"] == TENANT

    watched = "objects networking.k8s.io/v1/Ingress"
    cluster.wait_for(lambda: watched in checkpoint(cluster)["positions"])
    cluster.patch(author.get("Ingress", "shop"), {"spec": {"rules": [{"host": "x.example.com"}]}})
    cluster.wait_for(lambda: author.get("Ingress", "shop")["spec"]["rules"] == rules)


@pytest.mark.parametrize("refused", [quota(), role_binding("mine", "view")], ids=["quota", "rbac"])
def test_a_tenant_gets_no_more_and_is_told_the_ways_out(author, refused):
    app = author.run(config_map("old"))
    author.publish(config_map("new"), refused)

    message = author.fails(app, "ApplyFailed")
    assert all(each in message for each in (TENANT, "applyAs", "trusted", "rbac.tenantRules"))
    assert author.find("ConfigMap", "old") and not author.find("ConfigMap", "new")


def test_only_tenant_rules_reach_the_tenant_identity(author, cluster, chart_role, namespace):
    with widgets(cluster, namespace, has_status=False):
        author.publish(widget(namespace))  # The operator's own role has widgets.
        app = author.bind()
        assert '"widgets"' in author.fails(app, "ApplyFailed")

        chart_role.give(tenant_rules=[rule(f"{namespace}.example.com", "widgets", ALL)])
        cluster.wait_ready(touch(cluster, app))
        author.remove(app)
    chart_role.give()


def test_an_account_of_the_publisher_needs_no_trust(author, cluster, new_namespace):
    other = new_namespace()
    author.give(rule("", "resourcequotas", ALL), within=other)
    published = author.publish(quota(), applyAs=AS_DEPLOYER, targetNamespaces=EVERYWHERE)
    app = cluster.wait_ready(cluster.apply(instance("app", other, published)))

    assert app["status"]["appliedAs"]["user"] == user_of(author.namespace)
    author.remove(app)
    assert cluster.find("ResourceQuota", "compute", other) is None


def test_an_instance_chooses_among_its_own_accounts(author, cluster):
    team = Tenant(cluster, author.namespace)
    author.give(PLAIN)
    author.give(PLAIN, account="other")
    team.publish(config_map("{{ .instance.name }}"), applyAs={"instanceServiceAccount": "deployer"})
    chosen = team.bind(name="chosen", serviceAccountRef={"name": "other"})

    users = [cluster.wait_ready(a)["status"]["appliedAs"]["user"] for a in (team.bind(), chosen)]
    assert users == [user_of(team.namespace), user_of(team.namespace, "other")]
    nonsense = team.bind(name="nonsense", serviceAccountRef={"name": "a:b\nc"})
    assert "can be named" in team.fails(nonsense, "ServiceAccountNotFound")


def test_apply_as_takes_exactly_one_valid_name(author):
    for bad in ({}, AS_DEPLOYER | {"instanceServiceAccount": "b"}, {"serviceAccount": "a:b"}):
        assert "spec.applyAs" in refusal(lambda bad=bad: author.publish("", applyAs=bad))


def test_a_refusal_is_not_tried_again_as_the_operator_and_mends_itself(author, cluster):
    team = Tenant(cluster, author.namespace)  # Its Template is trusted.
    team.publish(config_map("a"), applyAs={"instanceServiceAccount": "deployer"})
    app = team.bind()
    assert f"ServiceAccount {team.namespace}/deployer" in team.fails(app, "ServiceAccountNotFound")

    author.give(rule("", "configmaps", "get list"))
    message = team.fails(app, "ApplyFailed")
    assert user_of(team.namespace) in message and 'cannot patch resource "configmaps"' in message
    assert team.find("ConfigMap", "a") is None

    author.give(PLAIN)
    cluster.wait_ready(app)


def test_deleting_the_account_stops_all_writes_though_its_binding_stays(author, cluster, workflows):
    author.give(PLAIN)
    app = author.run(config_map("a"), applyAs=AS_DEPLOYER)
    cluster.delete("ServiceAccount", "deployer", author.namespace)
    author.fails(app, "ServiceAccountNotFound")

    cluster.delete(author.get("ConfigMap", "a"))
    cluster.wait_reason(app, "Missing", "Healthy")
    workflows.settle(app)
    assert author.find("ConfigMap", "a") is None
    author.give(PLAIN)
    cluster.wait_exists("ConfigMap", "a", author.namespace)


def test_an_account_that_went_while_the_operator_was_down_is_noticed(author, cluster, operator):
    author.give(PLAIN)
    app = author.run(config_map("a"), applyAs=AS_DEPLOYER)
    operator.stop()
    cluster.delete("ServiceAccount", "deployer", author.namespace)
    operator.start()
    author.fails(app, "ServiceAccountNotFound")


def test_an_object_that_cannot_be_read_is_not_gone(author, cluster):
    author.give(PLAIN)
    app = author.run(config_map("a"), secret("b"), applyAs=AS_DEPLOYER)
    before = uid(author.get("Secret", "b"))
    author.give(rule("", "configmaps", ALL))

    touch(cluster, app)
    assert '"secrets"' in author.fails(app, "ApplyFailed")
    author.publish(config_map("a"), applyAs=AS_DEPLOYER)
    assert '"secrets"' in author.fails(app, "DisposalFailed")
    assert inventory(cluster.get(app))["Secret", "b"]["uid"] == before
    assert uid(author.get("Secret", "b")) == before

    author.give(PLAIN)
    cluster.wait_gone("Secret", "b", author.namespace)


def test_outputs_and_health_show_only_what_the_account_may_read(author, cluster):
    author.give(PLAIN)
    shown = [output("one", "v1", "ConfigMap", {"key": "{.data.key}"}, "a")]
    app = author.run(config_map("a"), applyAs=AS_DEPLOYER, outputs=shown, mode="off")
    author.revoke()
    cluster.patch(author.get("ConfigMap", "a"), {"data": {"key": "unseen"}})

    live = cluster.wait_reason(app, "Missing", "Healthy")
    assert user_of(author.namespace) in condition(live, "Healthy")["message"]
    assert live["status"]["outputs"] == {"key": {"a": "value"}}
    author.give(PLAIN)


def test_a_child_gains_nothing(author, cluster, new_namespace):
    namespace = author.namespace
    author.publish(quota(), name="inner")
    parent = author.run(instance("child", namespace, "inner"))
    assert TENANT in author.fails(author.get("TemplateInstance", "child"), "ApplyFailed")

    # Neither by a Template of its own making, nor by an instance in a trusted namespace.
    author.publish(template("made", namespace, quota()))
    assert '"templates"' in author.fails(parent, "ApplyFailed")
    child = instance(f"{namespace}-child", "provider", author.get("Template", "inner"))
    published = author.publish(child, name="lure", targetNamespaces=EVERYWHERE)
    lured = cluster.apply(instance(namespace, "provider", published))
    assert "would be trusted" in author.fails(lured, "ScopeNotPermitted")
    author.remove(lured)

    # An account can place a child only where it could create one by hand.
    author.give(rule(GROUP, "templateinstances", ALL))
    author.publish(child, applyAs=AS_DEPLOYER)
    assert 'in the namespace "provider"' in cluster.wait_for(
        lambda: "provider" in (said := author.fails(parent, "ApplyFailed")) and said
    )
    assert cluster.find(child) is None and author.find("ResourceQuota", "compute") is None


def test_a_new_role_and_its_binding_pass_together(author, cluster):
    author.give(PLAIN, rule(RBAC.partition("/")[0], "roles rolebindings", ALL))
    role = manifest(RBAC, "Role", "reader", rules=[rule("", "configmaps", "get")])
    bound = role_binding("reader", "reader", kind="Role")
    headers = {"Impersonate-User": user_of(author.namespace)}
    path = f"/apis/{RBAC}/namespaces/{author.namespace}/rolebindings"
    assert "not found" in refusal(
        lambda: cluster.request("POST", path, bound, headers, dryRun="All")
    )

    app = author.run(bound, role, applyAs=AS_DEPLOYER)
    assert list(inventory(app)) == [("Role", "reader"), ("RoleBinding", "reader")]


@pytest.mark.parametrize("apply_as", [{"applyAs": AS_DEPLOYER}, {}], ids=["account", "tenant"])
def test_strict_admits_our_writes_and_no_holder_of_the_token(
    author, cluster, stack, tmp_path, apply_as
):
    author.give(PLAIN)
    published = author.publish(config_map("a"), config_map("b"), mode="strict", **apply_as)
    cluster.wait_reason(published, "PolicyActive", "EnforcementActive")
    app = cluster.wait_ready(author.bind())

    config = kubeconfig_as(stack, author.namespace, "deployer", tmp_path)
    for login in (f"--kubeconfig={config}", f"--as={user_of(author.namespace)}"):
        result = cluster.kubectl("delete", "cm", "a", "-n", author.namespace, login, check=False)
        assert "sync.mode strict" in result.stderr

    author.publish(config_map("a", data={"key": "new"}), mode="strict", **apply_as)
    author.wait_data("a", {"key": "new"})
    cluster.wait_gone("ConfigMap", "b", author.namespace)
    author.remove(app)
    assert author.find("ConfigMap", "a") is None


def test_diff_tries_the_identity(author, diff, stack, cluster, tmp_path):
    author.give(PLAIN)
    author.run(config_map("a"))
    own = template("own", author.namespace, config_map("a"), quota())

    assert (result := diff(own)).code == 2 and TENANT in result.out
    own["spec"]["applyAs"] = AS_DEPLOYER
    assert (result := diff(own)).code == 2 and user_of(author.namespace) in result.out

    reads = rule(GROUP, "templates templateinstances", "get list")
    author.give(PLAIN, reads, rule("", "resourcequotas serviceaccounts", ALL), account="person")
    config = kubeconfig_as(stack, author.namespace, "person", tmp_path)
    result = diff(own, env={"KUBECONFIG": config})
    assert result.code == 1 and "checked with your own rights" in result.out


def test_no_parameter_reads_the_key(author, cluster):
    key = cluster.get("Secret", "template-operator-seal-key", "template-operator")
    assert len(base64.b64decode(key["data"]["key"])) == 32
    source = {"name": key["metadata"]["name"], "namespace": "template-operator", "key": "key"}
    team = Tenant(cluster, author.namespace)
    team.publish("", parameters=[{"name": "a", "valueFrom": {"secretKeyRef": source}}])
    team.fails(team.bind(), "ParameterAccessDenied")


def test_onboarding_takes_one_step_from_what_rbac_prints(author, cluster, stack, tmp_path):
    assert len(follow("docs/identity.md", stack, author.namespace, tmp_path)) == 2
    events = cluster.list("Event", "onboarding")
    assert not [e["message"] for e in events if e["reason"] in ("NamespaceKept", "DeletionBlocked")]
    cluster.delete("Namespace", "onboarding")


def test_check_upgrade_lists_what_the_tenant_identity_may_not_do(author, cluster, cli):
    author.give(PLAIN, rule("", "resourcequotas", ALL))
    app = author.run(quota(), config_map("a"), applyAs=AS_DEPLOYER)
    chart = {"repository": {"url": "http://u:pw@127.0.0.1:1", "name": "a", "version": "1.0.0"}}
    author.publish(name="plain", helm={"chart": chart})

    def listed(*flags):
        result = cli("check-upgrade", *flags)
        return result.code, [line for line in result.out.splitlines() if author.namespace in line]

    plain = f"Template {author.namespace}/plain pulls from http://127.0.0.1:1"
    assert listed() == (1, [plain])
    author.publish(quota(), config_map("a"))
    author.fails(app, "ApplyFailed")
    assert listed() == (1, [f"Template {author.namespace}/own writes resourcequotas", plain])
    assert listed("--trusted-namespaces=*") == (0, [])
    author.publish(quota(), config_map("a"), applyAs=AS_DEPLOYER)
    cluster.wait_ready(app)


def test_an_identity_costs_no_request(
    chart_role, cluster, proxy, new_operator, workflows, new_namespace
):
    def requests_of_a_life(team, **spec):
        """Leaves out observations, whose number depends on when the watches report."""
        calls = []
        team.publish(config_map("a"), deployment("web"), **spec)
        proxy.rule = calls.append
        app = cluster.wait_ready(team.bind())
        for value in ("second", "third"):
            team.publish(config_map("a", data={"key": value}), deployment("web"), **spec)
            workflows.wait_idle(cluster.wait_ready(app))
        proxy.rule = lambda _: None
        about_it = [each for each in calls if f"/namespaces/{team.namespace}/" in each.path]
        assert not [e.path for e in calls if "/serviceaccounts/" in e.path or "seal-key" in e.path]
        return sum(
            e.method != "GET" and "/templates/" not in e.path
            for e in about_it
            if "/events" not in e.path
        )

    first, second, third = (Author(cluster, new_namespace()) for _ in range(3))
    for each in (first, second):
        each.give(PLAIN, rule("apps", "deployments replicasets", ALL), rule("", "pods", "list"))
    new_operator("run", "--sweep-interval", "3600", kubeconfig=proxy.kubeconfig)
    first.run(config_map("a"), deployment("web"), applyAs=AS_DEPLOYER)  # It starts the watches.
    cluster.wait_for(lambda: "objects apps/v1/Deployment" in checkpoint(cluster)["positions"])

    as_operator = requests_of_a_life(Tenant(cluster, third.namespace))
    assert requests_of_a_life(second, applyAs=AS_DEPLOYER) <= as_operator
