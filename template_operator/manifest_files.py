"""Reads the files, folders and standard input behind `-f`, remembering where each object is."""

import codecs
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import yaml as pyyaml
from pydantic import BaseModel, ValidationError

from crds import names
from crds.base import Json
from crds.rollout import content_digest, content_in
from rendering import yaml
from rendering.manifests import unwrap_lists
from rendering.masking import plain_text
from template_operator.errors import CommandError

TEST_KIND = "TemplateTest"
"""A file format only, which has no CRD."""

_KINDS = names.TEMPLATE_KIND, names.INSTANCE_KIND, names.SET_KIND, TEST_KIND
_SUFFIXES = (".yaml", ".yml", ".json")
_FREE_FORM = ("value", "defaultValue", "enum")
_SHOWN_MISTAKES = 10

FieldPath = Sequence[str | int]
ModelType = TypeVar("ModelType", bound=BaseModel)


@dataclass(frozen=True)
class Manifest:
    """One object, with a string apiVersion and kind."""

    content: Json = field(repr=False)
    file: str
    line: int
    """Where its document starts."""
    text: str = field(repr=False)
    """The whole file."""
    within: tuple[str | int, ...] = ()
    """Its place in the document, if that is a List or a test."""
    is_rendered: bool = False
    """Then the document is the Template that renders it, where its fields can't be found."""

    def is_ours(self, kind: str) -> bool:
        return (self.content["apiVersion"], self.content["kind"]) == (names.API_VERSION, kind)

    def location(self, path: FieldPath = (), line_in_value: int | None = None) -> str:
        """`file:line` of a field, of a line within its text, or of the nearest that exists."""
        line, node = self._find([*self.within, *(() if self.is_rendered else path)])
        if line_in_value and isinstance(node, pyyaml.ScalarNode) and node.style == "|":
            line = node.start_mark.line + 1 + line_in_value
        return f"{self.file}:{line}"

    def parse(self, model: type[ModelType], namespace: str) -> ModelType:
        """As one of our kinds, in `namespace` unless it names its own."""
        content = without_nulls(self.content)
        content.pop("status", None)
        if isinstance(metadata := content.get("metadata"), dict):
            metadata["namespace"] = metadata.get("namespace") or namespace
        return self.validate(model, content)

    def validate(self, model: type[ModelType], content: Json) -> ModelType:
        try:
            return model.model_validate(content, by_alias=True, by_name=False)
        except ValidationError as error:
            mistakes = [self._mistake(each) for each in error.errors()[:_SHOWN_MISTAKES]]
            raise CommandError("\n".join(mistakes)) from None

    @property
    def digest(self) -> str:
        """Gives that of a Template's or a set's content, as the API server would store it."""
        return content_digest(content_in(without_nulls(self.content["spec"])))

    def repeated_key(self) -> str | None:
        """Says where a key stands twice in one mapping, of which YAML keeps only the last."""
        waiting, visited = [self._root()], set()
        while waiting:
            if id(node := waiting.pop()) in visited:
                continue
            visited.add(id(node))
            if isinstance(node, pyyaml.SequenceNode):
                waiting += node.value
            elif isinstance(node, pyyaml.MappingNode):
                keys = set()
                for key, value in node.value:
                    if str(key.value) in keys:
                        return f"{self.file}:{key.start_mark.line + 1}: {key.value} is given twice"
                    keys.add(str(key.value))
                    waiting.append(value)
        return None

    def _mistake(self, error: Any) -> str:
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in error["loc"])
        problem = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if error["type"] == "extra_forbidden":
            problem = "unknown field"
        elif error["type"] == "missing":
            problem = "missing"
        elif error["type"] == "model_type":
            problem = "should be a mapping"
        elif error["type"] == "string_type" and isinstance(error["input"], int | float):
            read_as = "a boolean" if isinstance(error["input"], bool) else "a number"
            problem = f"YAML reads this as {read_as}; quote it"
        where = self.location(error["loc"])
        return plain_text(f"{where}: {self.content['kind']} {path[1:]}: {problem}")

    def _find(self, path: FieldPath) -> tuple[int, pyyaml.Node | None]:
        line, node = self.line, self._root()
        for key in path:
            if isinstance(node, pyyaml.MappingNode):
                entries = [entry for entry in node.value if entry[0].value == key][-1:]
            elif isinstance(node, pyyaml.SequenceNode) and isinstance(key, int):
                entries = [(item, item) for item in node.value[key : key + 1]]
            else:
                entries = []
            if not entries:
                return line, None
            line, node = entries[0][0].start_mark.line + 1, entries[0][1]
        return line, node

    def _root(self) -> pyyaml.Node | None:
        try:
            roots = pyyaml.compose_all(self.text, pyyaml.CBaseLoader)
            return next((root for root in roots if root.start_mark.line + 1 == self.line), None)
        except pyyaml.YAMLError:
            return None  # Some JSON is not YAML.


def read_manifests(sources: Sequence[str]) -> list[Manifest]:
    """Each source is a file, a folder (without its subfolders), or `-` for standard input."""
    return [each for each in read_with_tests(sources) if not each.is_ours(TEST_KIND)]


def read_with_tests(sources: Sequence[str]) -> list[Manifest]:
    return [
        manifest
        for source in sources
        for name, data in _files(source)
        for manifest in manifests_in(name, decoded(name, data))
    ]


def _files(source: str) -> list[tuple[str, bytes]]:
    if source == "-":
        return [("<stdin>", sys.stdin.buffer.read())]
    try:
        paths = [Path(source)]
        if paths[0].is_dir():
            paths = sorted(filter(is_manifest_file, paths[0].iterdir()))
            if not paths:
                raise CommandError(f"{source}: the folder has no {', '.join(_SUFFIXES)} file")
        return [(str(path), path.read_bytes()) for path in paths]
    except OSError as error:
        raise CommandError(f"{error.filename}: {error.strerror}") from None


def is_manifest_file(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and not path.name.startswith(".") and not path.is_dir()


def decoded(name: str, data: bytes) -> str:
    # Windows PowerShell's `>` writes UTF-16.
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CommandError(f"{name}:{line}: not UTF-8; save the file as UTF-8") from None
    if "\0" in text:
        raise CommandError(f"{name}: not UTF-8 text; save the file as UTF-8")
    # Files joined with `cat` keep their byte order marks.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")


def manifests_in(name: str, text: str) -> Iterator[Manifest]:
    try:
        documents = yaml.read_documents(text)
    except yaml.YamlError as error:
        raise CommandError(f"{name}:{error.line}: {error.problem}") from None
    for document in documents:
        for index, content in enumerate(unwrap_lists(document.value)):
            within = () if content is document.value else ("items", index)
            manifest = Manifest(content, name, document.line, text, within)
            _check_type(manifest)
            yield manifest


def _check_type(manifest: Manifest) -> None:
    match manifest.content:
        case {"apiVersion": str(api_version), "kind": str(kind)}:
            # OpenShift has a kind named Template too.
            meant_ours = kind != names.TEMPLATE_KIND or "stakater" in api_version
            if kind in _KINDS:
                if meant_ours and not manifest.is_ours(kind):
                    where = manifest.location(["apiVersion"])
                    raise CommandError(f"{where}: a {kind} needs apiVersion {names.API_VERSION}")
            elif api_version == names.API_VERSION:
                kinds = f"{', '.join(_KINDS[:-1])} or {_KINDS[-1]}"
                raise CommandError(f"{manifest.location(['kind'])}: kind must be {kinds}")
        case _:
            problem = "not a Kubernetes object: it needs apiVersion and kind"
            raise CommandError(f"{manifest.location()}: {problem}")


def without_nulls(value: Any) -> Any:
    """The API server drops a field that is null, such as `parameters:` with nothing under it."""
    if isinstance(value, list):
        return [without_nulls(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: item if key in _FREE_FORM else without_nulls(item)
        for key, item in value.items()
        if item is not None
    }
