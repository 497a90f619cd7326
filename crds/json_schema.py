"""JSON Schemas for editors and linters, made from the CRDs. An unknown field is an error."""

from crds.base import Json
from crds.definitions import definitions
from crds.names import API_VERSION, GROUP, LISTING_KIND, VERSION

# The newest draft that both yaml-language-server and kubeconform read in full.
_DRAFT = {"$schema": "http://json-schema.org/draft-07/schema#"}
_OPEN = "x-kubernetes-preserve-unknown-fields", "x-kubernetes-embedded-resource"
_TEXTS = {"type": "object", "additionalProperties": {"type": "string"}}
_RECORDS = {"type": "array", "items": {"type": "object"}}
_METADATA_TEXTS = (
    *("name", "generateName", "namespace", "uid", "resourceVersion", "selfLink"),
    *("creationTimestamp", "deletionTimestamp"),
)
# A CRD may not describe metadata, since the API server knows it.
_METADATA = {
    "type": "object",
    "properties": {name: {"type": "string"} for name in _METADATA_TEXTS}
    | {
        "labels": _TEXTS,
        "annotations": _TEXTS,
        "finalizers": {"type": "array", "items": {"type": "string"}},
        "generation": {"type": "integer"},
        "deletionGracePeriodSeconds": {"type": "integer"},
        "ownerReferences": _RECORDS,
        "managedFields": _RECORDS,
    },
}


def schema_files() -> dict[str, Json]:
    """By path. Those of the kinds are named as in the catalogues that kubeconform reads."""
    files = {
        f"{GROUP}/{kind.lower()}_{VERSION}.json": _DRAFT | schema
        for kind, schema in _by_kind().items()
    }
    return files | {"all.json": combined_schema()}


def combined_schema() -> Json:
    """For files that mix kinds. An object of another API group passes."""
    schemas = _by_kind()
    ours = {"type": "string", "pattern": "^" + GROUP.replace(".", r"\.") + "(/|$)"}
    return _DRAFT | {
        "title": "Templates, TemplateInstances and TemplateInstanceSets",
        "if": _having("apiVersion", ours),
        "then": _having("kind", {"enum": list(schemas)})
        | {
            "allOf": [
                {"if": _having("kind", {"const": kind}), "then": schema}
                for kind, schema in schemas.items()
            ]
        },
    }


def _having(name: str, schema: Json) -> Json:
    return {"type": "object", "required": [name], "properties": {name: schema}}


def _by_kind() -> dict[str, Json]:
    schemas = {}
    for definition in definitions():
        kind = definition["spec"]["names"]["kind"]
        if kind == LISTING_KIND:  # Nobody writes one by hand.
            continue
        root = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        known = {
            "apiVersion": {"type": "string", "enum": [API_VERSION]},
            "kind": {"type": "string", "enum": [kind]},
            "metadata": _METADATA,
        }
        required = [*known, *root["required"]]
        schemas[kind] = _plain(
            root | {"title": kind, "properties": root["properties"] | known, "required": required}
        )
    return schemas


def schemas_of(definition: Json) -> dict[tuple[str, str], Json]:
    """Gives the schemas of any CRD by apiVersion and kind. They don't look into metadata."""
    spec = definition["spec"]
    known: Json = {"apiVersion": {}, "kind": {}, "metadata": {}}
    return {
        (f"{spec['group']}/{version['name']}", spec["names"]["kind"]): _plain(
            root | {"properties": root.get("properties", {}) | known}
        )
        for version in spec["versions"]
        for root in [version["schema"]["openAPIV3Schema"]]
    }


def _plain(structural: Json) -> Json:
    """Says in JSON Schema what Kubernetes implies, or says with its extensions."""
    schema = {key: value for key, value in structural.items() if not key.startswith("x-")}
    if structural.get("x-kubernetes-int-or-string"):
        schema["type"] = ["integer", "string"]
    if "required" in schema:  # The API server fills in defaults before it checks.
        fields = schema.get("properties", {})
        schema["required"] = [n for n in schema["required"] if "default" not in fields.get(n, ())]
    if "properties" in schema:
        schema["properties"] = {
            name: _plain(child) if name in schema.get("required", ()) else _or_null(_plain(child))
            for name, child in schema["properties"].items()
        }
        schema["additionalProperties"] = any(map(structural.get, _OPEN))
    elif isinstance(schema.get("additionalProperties"), dict):
        schema["additionalProperties"] = _plain(schema["additionalProperties"])
    if "items" in schema:
        schema["items"] = _plain(schema["items"])
    return schema


def _or_null(schema: Json) -> Json:
    """The API server takes an optional field without a value as absent."""
    if types := schema.get("type"):
        schema["type"] = [*([types] if isinstance(types, str) else types), "null"]
    if "enum" in schema:
        schema["enum"] = [*schema["enum"], None]
    return schema
