"""The generated parts of docs/api.md: fields, conditions, and the keys that we put on objects."""

import ast
import inspect
from collections.abc import Collection, Iterator
from functools import cache
from itertools import pairwise

from crds import names
from crds.conditions import ConditionType
from crds.definitions import definitions
from crds.raw import Json
from references.markdown import prose, table

_INTERNAL = "Internal. "
_FOR_USERS = "Set "


def fields(path: str, apart: Collection[str] = ()) -> str:
    """Returns a table of the fields under a path such as `Template.spec.sync`.

    A row names the fields within it too, except within those `apart`, which the page covers
    elsewhere. Internal fields are only named, after the table.
    """
    rows: dict[str, str] = {}
    internal: list[str] = []
    for name, field in _schema_at(path)["properties"].items():
        inner = "" if name in apart else _names_in(field, apart)
        if field["description"].startswith(_INTERNAL):
            internal.append(f"`{name}`" + (f" ({inner})" if inner else ""))
            continue
        sentences = [prose(field["description"])]
        if "maxItems" in field:
            sentences.append(f"Up to {field['maxItems']}.")
        if inner:
            sentences.append(f"Fields: {inner}.")
        rows[name + "[]" * ("items" in field)] = " ".join(sentences)
    note = f"\n\nFor the operator's own use: {', '.join(internal)}." if internal else ""
    return table(f"`{path.partition('.')[2]}`", rows) + note


def names_at(path: str) -> str:
    """Returns only the names of the fields under a path."""
    return _names_in(_schema_at(path), ())


def conditions(kind: str) -> str:
    """Returns a table of the kind's conditions and their reasons."""
    rows = {
        ConditionType[name].value: prose(paragraph.removeprefix(f"{kind}: "))
        for name, text in _docstrings(inspect.getsource(ConditionType))
        for paragraph in text.split("\n\n")
        if paragraph.startswith(f"{kind}: ")
    }
    return table("Condition", rows)


def keys(suffix: str, *, for_users: bool = False) -> str:
    """Returns a list of the constants of `crds.names` that end in a suffix such as `_LABEL`."""
    return "\n".join(
        f"- `{getattr(names, name)}`: {prose(text)}"
        for name, text in _docstrings(inspect.getsource(names))
        if name.endswith(suffix) and text.startswith(_FOR_USERS) == for_users
    )


@cache
def _schemas() -> dict[str, Json]:
    specs = (definition["spec"] for definition in definitions())
    return {s["names"]["kind"]: s["versions"][0]["schema"]["openAPIV3Schema"] for s in specs}


def _schema_at(path: str) -> Json:
    kind, *steps = path.split(".")
    schema = _schemas()[kind]
    for step in steps:
        schema = schema["properties"][step]
        schema = schema.get("items", schema)
    return schema


def _names_in(field: Json, apart: Collection[str]) -> str:
    """Names all fields within, nested in brackets. A label selector's are left out."""
    children = field.get("items", field).get("properties", {})
    parts = []
    for name, child in children.items():
        is_skipped = name in apart or "matchLabels" in child.get("properties", {})
        inner = "" if is_skipped else _names_in(child, apart)
        limit = f"up to {child['maxItems']}" if "maxItems" in child else ""
        details = ": ".join(filter(None, [limit, inner]))
        parts.append(f"`{name}`" + (f" ({details})" if details else ""))
    return ", ".join(parts)


def _docstrings(source: str) -> Iterator[tuple[str, str]]:
    """Yields each constant that has a docstring. Python keeps those only in the source."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Module | ast.ClassDef):
            for pair in pairwise(node.body):
                match pair:
                    case ast.Assign([ast.Name(name)]), ast.Expr(ast.Constant(str(text))):
                        yield name, inspect.cleandoc(text)
