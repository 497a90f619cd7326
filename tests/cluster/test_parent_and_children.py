"""A parent that renders instances."""

import pytest

from tests.cluster.support import HOLD, field_ref, output, set_finalizers, uid, version
from tests.support.cluster import condition, inventory
from tests.support.helm_repositories import HttpRepository, package_chart
from tests.support.manifests import (
    API_VERSION,
    EVERYWHERE,
    config_map,
    instance,
    manifest,
    stream,
    template,
)

READY = output(
    "children",
    *(API_VERSION, "TemplateInstance"),
    {"ready": "{.status.conditions[?(@.type=='Ready')].status}"},
    keyTemplate="{.metadata.namespace}",
)


@pytest.fixture
def chart(tmp_path):
    files = {"templates/a.yaml": stream(config_map("plan", data={"size": "{{ .Values.size }}"}))}
    with HttpRepository() as repository:
        repository.add(package_chart(tmp_path, "plan", files))
        yield repository.chart("plan")


def test_each_namespace_gets_changes_and_loses_just_its_child(team, cluster, new_namespace, chart):
    label = team.namespace
    helm = {"chart": chart, "valuesTemplate": "size: {{ .parameters.size | quote }}"}
    spec = {"helm": helm, "parameters": [{"name": "size"}], "targetNamespaces": EVERYWHERE}
    plan = cluster.apply(template(f"{label}-plan", "platform", mode="strict", **spec))
    child = stream(instance("child", "{{ .name }}", plan, {"size": "{{ $size }}"}))
    # As real ones do, it goes on rendering the child of a namespace that is terminating.
    loop = (
        f'{{{{ range .parameters.all }}}}{{{{ $size := dig "labels" "{label}" "" . }}}}'
        f"{{{{ if $size }}}}\n---\n{child}{{{{ end }}}}{{{{ end }}}}"
    )
    published = team.publish(loop, parameters=[{"name": "all", "type": "array"}], outputs=[READY])
    namespaces = field_ref("all", "v1", "Namespace", ".items[*].metadata")
    steady, changing = (new_namespace(labels={label: "small"}) for _ in range(2))
    parent = cluster.apply(instance(label, "platform", published, parameters=[namespaces]))

    def wait_children(*names):
        expected = {"ready": dict.fromkeys(names, '["True"]')}
        cluster.wait_until(parent, lambda live: live["status"]["outputs"] == expected)

    def bystanders():
        kinds = (("TemplateInstance", "child"), ("ConfigMap", "plan"))
        return [version(cluster.get(*kind, steady)) for kind in kinds]

    wait_children(steady, changing)
    before = bystanders()

    added = new_namespace(labels={label: "small"})
    wait_children(steady, changing, added)

    slow = set_finalizers(cluster, cluster.create(config_map("slow", added)), HOLD)
    cluster.delete("Namespace", added)
    wait_children(steady, changing)
    cluster.patch(manifest("v1", "Namespace", changing), {"metadata": {"labels": {label: "large"}}})
    cluster.wait_until(config_map("plan", changing), lambda live: live["data"] == {"size": "large"})
    assert condition(cluster.get(parent))["status"] == "True"
    set_finalizers(cluster, slow)
    cluster.wait_gone("Namespace", added)

    cluster.patch(manifest("v1", "Namespace", changing), {"metadata": {"labels": {label: None}}})
    cluster.wait_gone("ConfigMap", "plan", changing)
    cluster.wait_until(parent, lambda live: len(live["status"]["renderedResources"]) == 1)
    assert bystanders() == before
    team.remove(parent)
    assert cluster.find("ConfigMap", "plan", steady) is None


@pytest.mark.release_check
def test_one_changed_item_of_300_writes_one_child(team, cluster):
    child = stream(
        instance("child-{{ $name }}", team.namespace, "any", {"a": "{{ $value }}"}, suspend=True)
    )
    loop = f"{{{{ range $name, $value := .parameters.items }}}}\n---\n{child}{{{{ end }}}}"
    team.publish(loop, parameters=[{"name": "items", "type": "object"}])
    items = {f"n{i}": "old" for i in range(300)}

    def our_writes():
        return {
            child["metadata"]["name"]: (uid(child), child["metadata"]["generation"], entry["time"])
            for child in cluster.list("TemplateInstance", team.namespace)
            for entry in child["metadata"]["managedFields"]
            if entry["manager"] == "template-operator"
        }

    assert len(inventory(cluster.wait_ready(team.bind({"items": items}), timeout=180))) == 300
    before = our_writes()
    app = cluster.wait_ready(team.bind({"items": items | {"n7": "new"}}), timeout=180)
    assert [name for name, now in our_writes().items() if now != before[name]] == ["child-n7"]
    cluster.delete(app)
    cluster.wait_gone(app, timeout=180)


def test_a_namespace_goes_with_the_children_in_it(team, cluster):
    made = manifest("v1", "Namespace", f"{team.namespace}-made")
    name = made["metadata"]["name"]
    inner = template("inner", name, config_map("a"))
    app = team.run(made, inner, instance("child", name, inner))
    cluster.wait_reason(app, "AllHealthy", "Healthy")
    team.remove(app)
    assert cluster.find(made) is None
