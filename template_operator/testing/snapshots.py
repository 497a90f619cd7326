"""Keeps the objects of a case in a file beside its test, and compares them with a new render."""

import difflib
from collections.abc import Collection
from pathlib import Path

from crds.base import Json
from rendering import yaml
from template_operator.manifest_files import read_manifests

_HEADER = "# Written by `template-operator test --update`.\n"
_LONGEST_DIFF = 60


def folder_of(test: Path) -> Path:
    return test.parent / "snapshots" / test.stem


def differences(path: Path, objects: list[Json]) -> list[str]:
    """Compares the objects and not the text, which an editor or Git may have changed."""
    if not path.exists():
        return [f"there is no snapshot {path}; write it with --update"]
    kept = [each.content for each in read_manifests([str(path)])]
    old, new = (_text(each).splitlines() for each in (kept, objects))
    lines = list(difflib.unified_diff(old, new, lineterm=""))[2:]
    if len(lines) > _LONGEST_DIFF:
        lines[_LONGEST_DIFF:] = [f"... and {len(lines) - _LONGEST_DIFF} more lines"]
    return lines and [f"the objects differ from {path}; if that is meant, run --update", *lines]


def write(path: Path, objects: list[Json]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(_HEADER + _text(objects), encoding="utf-8")


def remove_others(folder: Path, wanted: Collection[Path]) -> None:
    """Removes the snapshots of cases that are gone, and no file that someone else has written."""
    for path in folder.glob("*.yaml"):
        if path not in wanted and path.read_bytes().startswith(_HEADER.rstrip().encode()):
            path.unlink()


def _text(objects: list[Json]) -> str:
    return "---\n".join(map(yaml.dump, objects))
