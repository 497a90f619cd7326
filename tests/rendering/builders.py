"""Short ways to write Templates and instances, and to take them through a render."""

from crds.instance import TemplateInstance
from crds.template import Template
from rendering.offline import OfflineCluster
from rendering.parameters import resolve_parameters


def template(name="web", **spec):
    if "helm" not in spec and "jinja2" not in spec:
        spec.setdefault("gotemplate", "")
    metadata = {"name": name, "namespace": "provider"}
    return Template.model_validate({"metadata": metadata, "spec": spec})


def instance(*parameters, name="app", labels=None, **values):
    overrides = [*parameters, *({"name": key, "value": value} for key, value in values.items())]
    metadata = {"name": name, "namespace": "team", "uid": "instance-uid", "labels": labels or {}}
    spec = {"templateRef": {"name": "web"}, "parameters": overrides}
    return TemplateInstance.model_validate({"metadata": metadata, "spec": spec})


def obj(kind, name, namespace=None, api_version="v1", metadata=None, **fields):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), **(metadata or {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def config_map(data, name="config"):
    """Template text whose fifth line onwards is `data`."""
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n  {data}\n"


async def render(renderer, source, bound=None, *, objects=(), trusted=False, helm=None):
    bound = bound or instance()
    parameters = await resolve_parameters(source.spec, bound, OfflineCluster(objects, "team"))
    return await renderer.render(source, bound, parameters, trusted=trusted, helm=helm)
