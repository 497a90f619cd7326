"""Builders for the manifests that tests apply. Extra keywords go into `spec` as they are."""

import textwrap

import yaml

GROUP = "templates.v2.stakater.com"
API_VERSION = f"{GROUP}/v2alpha1"
EVERYWHERE = {"explicit": {"allow": {"literal": ["*"]}}}


def template(name, namespace, *documents, mode="revert", ignore=None, **spec):
    """Each document, a Go template's text or an object, becomes part of `gotemplate`.

    `mode=None` leaves `sync` out. Give no documents with `helm=` or `jinja2=`.
    """
    if documents:
        spec["gotemplate"] = stream(*documents)
    if mode is not None:
        spec["sync"] = {"mode": mode} | ({"ignoreFields": ignore} if ignore else {})
    return manifest(API_VERSION, "Template", name, namespace, spec=spec)


def instance(name, namespace, of, values=None, **spec):
    """`of` is a Template, or the name of one in `namespace`. `values` are literal parameters."""
    metadata = of["metadata"] if isinstance(of, dict) else {"name": of, "namespace": namespace}
    spec["templateRef"] = {"name": metadata["name"], "namespace": metadata["namespace"]}
    if values:
        literals = [{"name": key, "value": value} for key, value in values.items()]
        spec["parameters"] = [*literals, *spec.get("parameters", [])]
    return manifest(API_VERSION, "TemplateInstance", name, namespace, spec=spec)


def instance_set(name, namespace, of, parameters=None, labels=None, **spec):
    """`of` is the name of a Template in `namespace`."""
    own = {"templateRef": {"name": of}} | ({"parameters": parameters} if parameters else {})
    spec["template"] = {"spec": own} | ({"metadata": {"labels": labels}} if labels else {})
    return manifest(API_VERSION, "TemplateInstanceSet", name, namespace, spec=spec)


def stream(*documents):
    return "---\n".join(
        textwrap.dedent(document).strip("\n") + "\n"
        if isinstance(document, str)
        # One line per scalar, so that a `{{ ... }}` inside is not folded.
        else yaml.safe_dump(document, sort_keys=False, width=1 << 30)
        for document in documents
    )


def manifest(api_version, kind, name, namespace=None, labels=None, annotations=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    metadata = {key: value for key, value in metadata.items() if value is not None}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def config_map(name, namespace=None, data=None, **fields):
    data = {"key": "value"} if data is None else data
    return manifest("v1", "ConfigMap", name, namespace, data=data, **fields)


def secret(name, namespace=None, data=None, **fields):
    data = {"key": "value"} if data is None else data
    return manifest("v1", "Secret", name, namespace, stringData=data, **fields)


def service(name, namespace=None, **spec):
    spec = {"selector": {"app": name}, "ports": [{"port": 80}]} | spec
    return manifest("v1", "Service", name, namespace, spec=spec)


def deployment(name, namespace=None, replicas=0, image="web:1"):
    pod = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"name": "main", "image": image}]},
    }
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": pod}
    return manifest("apps/v1", "Deployment", name, namespace, spec=spec)


def job(name, image="migrate:1", **spec):
    pod = {"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]}}
    return manifest("batch/v1", "Job", name, spec={"backoffLimit": 0, "template": pod} | spec)


def stateful_set(name, image="db:1", size="1Gi", **spec):
    claims = [{"metadata": {"name": "data"}, "spec": claim("data", size)["spec"]}]
    spec = (
        deployment(name, replicas=1, image=image)["spec"] | {"volumeClaimTemplates": claims} | spec
    )
    return manifest("apps/v1", "StatefulSet", name, spec=spec)


def claim(name, size="1Gi", **spec):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}} | spec
    return manifest("v1", "PersistentVolumeClaim", name, spec=spec)


def annotated(obj, **annotations):
    """`annotated(obj, wave=1, apply_policy="Recreate")` adds annotations of ours."""
    ours = {f"{GROUP}/{key.replace('_', '-')}": str(value) for key, value in annotations.items()}
    return obj | {
        "metadata": obj["metadata"] | {"annotations": obj["metadata"].get("annotations", {}) | ours}
    }
