"""Who is a member of a set, and what its instance is. The operator has the chart's role."""

import pytest

from tests.cluster.support import HOLD, refusal, set_finalizers, uid
from tests.sets.support import SET, SETTINGS, size
from tests.support.cluster import condition
from tests.support.manifests import GROUP, config_map, instance, instance_set, template


def listing(*elements):
    return {"list": {"elements": list(elements)}}


def failures(status):
    return {each["instance"]: each["reason"] for each in status["failures"]}


def test_members_join_and_the_last_source_of_a_parameter_wins(tenants, cluster):
    tenants.join("a")
    tenants.join("b", size="label")
    tenants.join("c", size="label", tier="gold")
    tenants.join("d", size="label", tier="gold", zone="east")
    element = {"namespace": tenants.home("e"), "labels": {"tier": "gold"}}
    tenants.edit(
        generators=[tenants.selected, listing(element | {"parameters": size("element")})],
        parameters=size("template"),
        labels={"team": "platform"},
        parametersFromLabels={"size": "size"},
        overrides=[
            {"selector": {"matchLabels": {"tier": "gold"}}, "parameters": size("first")},
            {"selector": {"matchLabels": {"zone": "east"}}, "parameters": size("second")},
        ],
        createNamespaces=True,
    )

    status = tenants.shows("Reconciled", members=5, ready=5)

    assert tenants.sizes("abcde") == ["template", "label", "first", "second", "element"]
    assert {"team": "platform", "tier": "gold"}.items() <= tenants.instance("e")["metadata"][
        "labels"
    ].items()
    assert status["workflowID"].startswith(f"templateinstanceset/platform/{tenants.name}/")
    tenants.join("a", size="changed")
    tenants.join("f")
    tenants.wait_sizes("af", "changed", "template")
    tenants.shows("Reconciled", members=6, ready=6)
    row = cluster.kubectl("get", "tpls", tenants.name, "-n", "platform", "--no-headers").split()
    assert row[:7] == [tenants.name, tenants.name, "6", "6", "0", "0", "Reconciled"]


def test_it_is_not_ready_without_a_member_or_while_one_has_failed(tenants):
    tenants.edit()
    tenants.shows("NoMembers")

    tenants.join("a")
    tenants.join("b", wrong="true")
    wrong = {"selector": {"matchLabels": {"wrong": "true"}}}
    tenants.edit(overrides=[wrong | {"parameters": [{"name": "unknown", "value": 1}]}])
    status = tenants.shows("MembersFailed", "unknown", members=2, ready=1, failed=1)

    assert failures(status) == {tenants.place("b"): "InvalidParameter"}
    tenants.join("b")
    assert not tenants.shows("Reconciled", ready=2, failed=0).get("failures")


def test_a_bad_member_is_named_and_the_others_go_on(tenants, cluster):
    def element(member, **fields):
        return {"namespace": tenants.home(member), **fields}

    for member in "abcde":
        tenants.label(member, {})
    theirs = cluster.apply(instance(tenants.name, tenants.home("c"), "theirs"))
    parent = template(
        "parent", tenants.home("d"), instance(tenants.name, tenants.home("d"), "theirs")
    )
    cluster.apply(instance("parent", tenants.home("d"), cluster.apply(parent)))
    childs = cluster.wait_for(lambda: tenants.instance("d"))
    tenants.edit(generators=[listing(element("a"), element("b"))])
    tenants.shows("Reconciled", ready=2)
    invalid = tenants.instance("b")

    broken = element("b", parameters=[{"name": "size", "valueFrom": {"secretRef": {}}}])
    members = [element("a"), broken, *map(element, "cde"), element("e"), element("absent")]
    tenants.edit(generators=[listing(*members)], parameters=size("new"))
    status = tenants.shows("MembersFailed", members=6, failed=5, ready=1)

    assert failures(status) == {
        tenants.place("b"): "InvalidMember",
        tenants.place("c"): "OwnershipConflict",
        tenants.place("d"): "OwnershipConflict",
        tenants.place("e"): "InvalidMember",
        tenants.place("absent"): "NamespaceNotFound",
    }
    assert tenants.sizes("ab") == ["new", "default"]
    assert tenants.are_intact([invalid, theirs, childs])
    assert [tenants.instance(m)["spec"] for m in "cd"] == [theirs["spec"], childs["spec"]]

    tenants.label("absent", {})
    tenants.remove(theirs)
    tenants.wait_sizes(["absent", "c"], "new", "new")


def test_a_set_never_takes_the_instance_of_another(tenants, cluster, request):
    [made] = tenants.start("a")
    element = {"name": tenants.name, "namespace": tenants.home("a")}
    rival = cluster.apply(
        instance_set(f"{tenants.name}-2", "platform", "other", generators=[listing(element)])
    )
    request.addfinalizer(lambda: cluster.delete(rival))

    said = condition(cluster.wait_reason(rival, "MembersFailed"))["message"]

    assert f"belongs to {SET} platform/{tenants.name}" in said
    assert tenants.instance("a")["spec"] == made["spec"]


def test_nothing_is_made_in_a_terminating_namespace(tenants, cluster):
    tenants.join("b")
    blocker = set_finalizers(cluster, cluster.apply(config_map("x", tenants.home("b"))), HOLD)
    cluster.delete("Namespace", tenants.home("b"))

    tenants.start("a")

    assert tenants.instance("b") is None
    set_finalizers(cluster, blocker)


def test_an_untrusted_set_reaches_only_its_own_namespace(tenants, cluster, namespace):
    tenants.join("a")
    cluster.apply(template("own", namespace, config_map("{{ .instance.name }}")))
    elements = listing({"name": "here"}, {"namespace": tenants.home("a")})
    generators = [{"namespaces": {"selector": {}}}, elements]
    made = cluster.apply(instance_set("own", namespace, "own", generators=generators))

    live = cluster.wait_until(made, lambda live: live["status"]["ready"] == 2)

    assert failures(live["status"]) == {f"{tenants.home('a')}/own": "ScopeNotPermitted"}
    owned = cluster.list("TemplateInstance", labels=f"{GROUP}/set-namespace={namespace}")
    assert {each["metadata"]["name"] for each in owned} == {"own", "here"}
    assert {each["metadata"]["namespace"] for each in owned} == {namespace}
    tenants.remove(made)


@pytest.mark.parametrize(
    ("generator", "complaint"),
    [
        ({"namespaces": {}}, "selector: Required"),
        ({}, "exactly one of namespaces and list"),
        ({"namespaces": {"selector": {"matchLabel": {"a": "b"}}}}, "matchLabel"),
    ],
)
def test_a_generator_without_a_selector_is_refused(cluster, generator, complaint):
    made = instance_set("any", "platform", "any", generators=[generator])
    assert complaint in refusal(lambda: cluster.create(made, fieldValidation="Strict"))


def test_the_empty_selector_selects_all(tenants, diff, cluster):
    made = tenants.manifest(generators=[{"namespaces": {"selector": {}}}])
    active = [n for n in cluster.list("Namespace") if "deletionTimestamp" not in n["metadata"]]

    joining = diff(made, flags=["-o=json"]).json["items"][0]["objects"]

    assert {each["namespace"] for each in joining} == {n["metadata"]["name"] for n in active}


def test_children_of_a_parent_move_to_a_set_in_place(tenants, cluster, namespace):
    def child(member):
        return instance(tenants.name, tenants.home(member), published) | {
            "metadata": {
                "name": tenants.name,
                "namespace": tenants.home(member),
                "annotations": {f"{GROUP}/deletion-policy": "Orphan"},
            }
        }

    published = tenants.publish(SETTINGS)
    for member in "ab":
        tenants.join(member)
    fleet = cluster.apply(template(f"{namespace}-fleet", "platform", *map(child, "ab")))
    parent = cluster.wait_ready(cluster.apply(instance(namespace, "platform", fleet)))
    children = [cluster.wait_ready(child(member)) for member in "ab"]
    objects = [uid(tenants.settings(member)) for member in "ab"]

    tenants.remove(parent)
    for each in children:
        marks = {f"{GROUP}/set-ref": f"platform/{tenants.name}", f"{GROUP}/deletion-policy": None}
        cluster.patch(each, {"metadata": {"annotations": marks}})
    tenants.start("ab", parameters=size("moved"))

    assert tenants.are_intact(children) and tenants.sizes("ab") == ["moved", "moved"]
    assert [uid(tenants.settings(member)) for member in "ab"] == objects
    cluster.delete(fleet)


def test_one_more_member_costs_the_same_in_a_larger_set(tenants, proxy, new_operator, workflows):
    def requests_for(member, count):
        calls = []
        proxy.rule = calls.append
        tenants.join(member)
        tenants.shows("Reconciled", ready=count)
        workflows.wait_idle(tenants.cluster.get(tenants.ref))
        return [call.path for call in calls if not (call.is_watch or is_of_another_set(call))]

    def is_of_another_set(call):
        """The set of an earlier test lists its instances for as long as it is being deleted."""
        selector = call.request.query.get("labelSelector", "")
        return "/set-name=" in selector and f"/set-name={tenants.name}," not in f"{selector},"

    new_operator("run", "--sweep-interval", "3600", kubeconfig=proxy.kubeconfig)
    for each in tenants.start("abcdefgh"):
        workflows.wait_idle(each)

    paths = requests_for("new", 9)

    assert not [p for p in paths if any(f"/{tenants.home(m)}/" in f"{p}/" for m in "abcdefgh")]
    assert not [path for path in paths if path.endswith(("v1/namespaces", "1/templateinstances"))]
