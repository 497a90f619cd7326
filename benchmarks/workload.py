"""A ConfigMap, a Service and a Deployment without replicas, for each contender."""

from contextlib import contextmanager
from pathlib import Path

import yaml

from crds.names import API_VERSION
from tests.support.helm_repositories import HttpRepository, package_chart

PLATFORM = "template-operator"
PER_NAMESPACE = 50


def objects(name, namespace=None, greeting="hello"):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    pod = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"name": "main", "image": "web:1"}]},
    }
    return [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": metadata,
            "data": {"greeting": greeting},
        },
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": dict(metadata),
            "spec": {"selector": {"app": name}, "ports": [{"port": 80}]},
        },
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": dict(metadata),
            "spec": {"replicas": 0, "selector": {"matchLabels": {"app": name}}, "template": pod},
        },
    ]


_CHART = {
    "Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}",
    "values.yaml": "greeting: hello",
    "templates/web.yaml": yaml.safe_dump_all(
        objects("{{ .Release.Name }}", None, "{{ .Values.greeting }}")
    ),
}
_QUESTION = {"templates/ask.yaml": '# {{ .Capabilities.APIVersions.Has "apps/v1" }}'}


def places(prefix, count, per_namespace=PER_NAMESPACE):
    """The namespace and name of each of `count` instances or releases."""
    return [(f"{prefix}-{i // per_namespace}", f"app-{i}") for i in range(count)]


def template(name="web", greeting="hello"):
    return template_of(
        name, gotemplate=yaml.safe_dump_all(objects("{{ .instance.name }}", None, greeting))
    )


def load_balancer_template():
    documents = objects("{{ .instance.name }}")
    documents[1]["spec"]["type"] = "LoadBalancer"
    output = {
        "name": "address",
        "from": {"apiVersion": "v1", "kind": "Service", "name": "{.instance.name}"},
        "fields": [{"name": "ip", "jsonPath": "{.status.loadBalancer.ingress[*].ip}"}],
    }
    return template_of("exposed", gotemplate=yaml.safe_dump_all(documents), outputs=[output])


def large_template(count):
    one = yaml.safe_dump(objects("c{{ $i }}")[0])
    return template_of(
        f"large-{count}", gotemplate=f"{{{{ range $i := until {count} }}}}\n---\n{one}{{{{ end }}}}"
    )


def instance(namespace, name, of="web"):
    return {
        "apiVersion": API_VERSION,
        "kind": "TemplateInstance",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"templateRef": {"namespace": PLATFORM, "name": of}},
    }


def instance_set(name, labels, of="web"):
    spec = {
        "generators": [{"namespaces": {"selector": {"matchLabels": labels}}}],
        "template": {"spec": {"templateRef": {"name": of}}},
    }
    metadata = {"namespace": PLATFORM, "name": name}
    kind = {"apiVersion": API_VERSION, "kind": "TemplateInstanceSet"}
    return kind | {"metadata": metadata, "spec": spec}


def write_chart(folder: Path):
    for name, text in _CHART.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@contextmanager
def chart_template(folder: Path, *, asks=False):
    """A Template of that chart, from a repository on loopback.

    With `asks` it asks for the cluster's APIs, as most public charts do, so Helm needs a server.
    """
    with HttpRepository() as repository:
        repository.add(package_chart(folder, "web", _CHART | (_QUESTION if asks else {})))
        yield template_of("asking" if asks else "chart", helm={"chart": repository.chart("web")})


def template_of(name, namespace=PLATFORM, **spec):
    spec |= {"sync": {"mode": "revert"}, "targetNamespaces": {"explicit": {}}}
    metadata = {"namespace": namespace, "name": name}
    return {"apiVersion": API_VERSION, "kind": "Template", "metadata": metadata, "spec": spec}
