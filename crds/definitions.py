"""The CustomResourceDefinitions, generated from the models."""

from typing import Any

import yaml

from crds.base import Json, Model
from crds.instance import TemplateInstance
from crds.instance_set import TemplateInstanceSet
from crds.listing import TemplateListing
from crds.names import GROUP, VERSION
from crds.template import Template

_PRESERVE = "x-kubernetes-preserve-unknown-fields"
_DROPPED_KEYWORDS = ("title", "default", "$defs")


def definitions() -> list[Json]:
    return [
        _definition(
            Template,
            "tpl",
            [
                _column("Phase", ".status.phase"),
                _column("Sync", ".status.syncMode"),
                _column("Reason", ".status.reason"),
                _column("Rollout", ".status.rollout.phase"),
                _column("Revision", ".status.rollout.revision", priority=1),
                _column("Stage", ".status.rollout.stage", priority=1),
                _column("Deleting", _condition("Deleting", "reason"), priority=1),
                _column("Message", ".status.message", priority=1),
            ],
        ),
        _definition(
            TemplateInstance,
            "tpli",
            [
                _column("Template", ".spec.templateRef.name"),
                _column("Phase", ".status.phase"),
                _column("Health", _condition("Healthy", "reason")),
                _column("Reason", _condition("Ready", "reason")),
                _column("Revision", ".status.appliedRevision", priority=1),
                _column("Sync", _condition("Synced", "reason"), priority=1),
                _column("Message", _condition("Ready", "message"), priority=1),
            ],
        ),
        _definition(
            TemplateInstanceSet,
            "tpls",
            [
                _column("Template", ".spec.template.spec.templateRef.name"),
                *(
                    _column(count.title(), f".status.{count}") | {"type": "integer"}
                    for count in ("members", "ready", "failed", "leaving")
                ),
                _column("Reason", _condition("Ready", "reason")),
                _column("Rollout", ".status.rollout.phase"),
                _column("Message", _condition("Ready", "message"), priority=1),
            ],
        ),
        _definition(
            TemplateListing,
            "tpll",
            [_column("Template", ".spec.template"), _column("Description", ".spec.description")],
            scope="Cluster",
        ),
    ]


def to_yaml(*documents: Json) -> str:
    return yaml.safe_dump_all(documents, sort_keys=False, explicit_start=True, width=100)


def _definition(
    model: type[Model], short_name: str, columns: list[Json], scope: str = "Namespaced"
) -> Json:
    kind = model.__name__
    plural = f"{kind.lower()}s"
    age = {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        **({"subresources": {"status": {}}} if "status" in model.model_fields else {}),
        "additionalPrinterColumns": [*columns, age],
        "schema": {"openAPIV3Schema": _root_schema(model)},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": scope,
            "names": {
                "kind": kind,
                "listKind": f"{kind}List",
                "plural": plural,
                "singular": kind.lower(),
                "shortNames": [short_name],
            },
            "versions": [version],
        },
    }


def _column(name: str, path: str, **extra: int) -> Json:
    return {"name": name, "type": "string", "jsonPath": path, **extra}


def _condition(type_: str, field: str) -> str:
    return f'.status.conditions[?(@.type=="{type_}")].{field}'


def _root_schema(model: type[Model]) -> Json:
    generated = model.model_json_schema()
    schema = _structural(generated, generated["$defs"])
    schema["properties"] = {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        **schema["properties"],
        "metadata": {"type": "object"},
    }
    schema["required"] = ["spec"]
    # We always write a status whole. Tracking an owner for each of its fields would make that
    # write a third dearer for the API server.
    if status := schema["properties"].get("status"):
        status["x-kubernetes-map-type"] = "atomic"
    return schema


def _structural(schema: Json, shared: Json) -> Json:
    """Pydantic's JSON Schema as the structural subset that Kubernetes takes."""
    schema = {key: _copy(value) for key, value in schema.items() if key not in _DROPPED_KEYWORDS}
    if "anyOf" in schema:
        (present,) = (option for option in schema.pop("anyOf") if option.get("type") != "null")
        return _structural(present | schema, shared)
    if "$ref" in schema:
        return _structural(shared[schema.pop("$ref").rpartition("/")[2]] | schema, shared)
    if "description" in schema:
        schema["description"] = " ".join(schema["description"].split())
    if "properties" in schema:
        schema["properties"] = {
            name: _structural(child, shared) for name, child in schema["properties"].items()
        }
    if "items" in schema:
        schema["items"] = _structural(schema["items"], shared)
    others = schema.pop("additionalProperties", False)
    if isinstance(others, dict):
        schema["additionalProperties"] = _structural(others, shared)
    if others is True or not {"type", "x-kubernetes-int-or-string"} & schema.keys():
        schema[_PRESERVE] = True
    return schema


def _copy(value: Any) -> Any:
    """Shared lists would come out as YAML anchors."""
    if isinstance(value, list):
        return [_copy(item) for item in value]
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()}
    return value
