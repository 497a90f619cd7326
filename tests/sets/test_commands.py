"""What the commands and the metrics say of sets."""

import yaml

from tests.sets.support import PARAMETERS, SET, SETTINGS, size
from tests.support.manifests import EVERYWHERE, instance_set, manifest, template


def effects(result):
    found = (each for item in result.json["items"] for each in item["objects"])
    return sorted((e["action"], e["kind"], e["namespace"].rpartition("-")[2]) for e in found)


def test_status_stuck_and_the_metrics_show_a_held_removal(tenants, cli, operator):
    tenants.start("a")
    assert "1 (1 ready)" in tenants.ask("status")
    assert "no removal" in cli("approve-prune", f"set/{tenants.name}", "-n", "platform").err

    tenants.leave("a")
    tenants.shows("PruneHeld")

    assert tenants.place("a") in tenants.ask("status").partition("LEAVING")[2]
    stuck = cli("stuck", "-n", "platform", "-o", "json").json["items"]
    [item] = [each for each in stuck if each["name"] == tenants.name]
    assert (item["kind"], item["reason"]) == (SET, "PruneHeld")
    assert "approve-prune" in item["objects"][0]["obstacle"]
    place = f'set_name="{tenants.name}",set_namespace="platform"'
    tenants.cluster.wait_for(
        lambda: (
            f'template_operator_set_members{{count="leaving",{place}}} 1.0'
            in operator.get("/metrics")[1]
        )
    )


def test_diff_shows_who_would_join_change_and_leave(tenants, diff):
    tenants.start("abc")
    assert diff(tenants.manifest()).code == 0
    tenants.label("d", {"also": "true"})
    tenants.join("a", also="true", tier="gold")
    tenants.join("b", also="true")
    proposed = tenants.manifest(
        generators=[{"namespaces": {"selector": {"matchLabels": {"also": "true"}}}}],
        overrides=[{"selector": {"matchLabels": {"tier": "gold"}}, "parameters": size("large")}],
    )
    new = manifest("v1", "Namespace", tenants.home("e"), labels={"also": "true"})

    result = diff(proposed, new, flags=["-o=json"])

    changes = [("change", "a"), ("create", "d"), ("create", "e"), ("delete", "c")]
    kinds = ("ConfigMap", "TemplateInstance")
    assert effects(result) == sorted((verb, kind, m) for verb, m in changes for kind in kinds)
    assert result.code == 1 and tenants.sizes("a") == ["default"]
    for member in "abd":
        tenants.join(member)
    typo = [{"namespaces": {"selector": {"matchLabels": {"typo": "true"}}}}]
    tenants.shows("Reconciled", ready=4)
    shown = diff(tenants.manifest(generators=typo)).out
    assert "all members are leaving" in shown and "1 set and 0 instances: 4 to hold" in shown


def test_render_expands_a_set_from_the_namespaces_in_the_files(bare_cli, tmp_path):
    def render(*manifests):
        (tmp_path / "all.yaml").write_text(yaml.safe_dump_all(manifests))
        return bare_cli("render", "-f", tmp_path, "-o", "json")

    selector = {"selector": {"matchLabels": {"tenant": "true"}}}
    element = {"name": "x", "namespace": "shop", "parameters": size("large")}
    generators = [{"namespaces": selector}, {"list": {"elements": [element]}}]
    the_set = instance_set("all", "platform", "base", generators=generators)
    base = template("base", "platform", SETTINGS, parameters=PARAMETERS)
    base["spec"]["targetNamespaces"] = EVERYWHERE
    homes = [manifest("v1", "Namespace", n, labels={"tenant": t}) for n, t in ("at", "bf")]
    homes[0]["metadata"]["labels"]["tenant"] = "true"

    items = render(the_set, base, *homes).json["items"]

    assert [(each["kind"], each["metadata"]["namespace"], each.get("data")) for each in items] == [
        ("TemplateInstance", "a", None),
        ("TemplateInstance", "shop", None),
        ("ConfigMap", "a", {"size": "default"}),
        ("ConfigMap", "shop", {"size": "large"}),
    ]
    assert render(the_set, *homes).json["items"] == items[:2]
    element["parameters"] = [{"name": "size"}]
    refused = render(the_set)
    assert refused.code == 1 and "all.yaml:1" in refused.err and "shop/x" in refused.err
