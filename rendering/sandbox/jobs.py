"""What a child process can be asked to do."""

import importlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, NamedTuple, NotRequired, Protocol, TypedDict, cast

from rendering import line_breaks, manifests
from rendering.engines import helm
from rendering.fault import Fault
from rendering.yaml import YamlError


class Program(TypedDict):
    field: Literal["gotemplate", "jinja2", "valuesTemplate"]
    source: str


class Render(Program):
    context: dict[str, Any]
    distrusted: list[str]
    """The parameters whose line breaks must add no structure."""
    release: NotRequired[helm.Release]


class _Engine(Protocol):
    def check(self, source: str, field: str) -> None: ...
    def render(self, source: str, field: str, context: dict[str, Any]) -> str: ...


class _Texts(NamedTuple):
    values: str
    manifests: str


class _AnyLabels(dict[str, str]):
    """The labels of the trial render's imaginary instance, which has whichever are asked for."""

    consulted = False

    def __missing__(self, key: str) -> str:
        self.consulted = True
        return "trial"

    def __contains__(self, key: object) -> bool:
        self.consulted = True
        return True

    def get(self, key: str, default: Any = None) -> Any:
        return self[key]


def check(job: Program) -> None:
    _engine(job).check(job["source"], job["field"])


def render(job: Render) -> list[dict[str, Any]]:
    parameters = job["context"]["parameters"]
    suspects = {
        name: parameters[name]
        for name in job["distrusted"]
        if line_breaks.has_line_breaks(parameters[name])
    }
    if suspects:
        return manifests.parse_objects(_guarded_texts(job, suspects).manifests)
    return manifests.parse_objects(_texts(job, job["context"]).manifests)


def trial(job: Render) -> None:
    labels = job["context"]["instance"]["labels"] = _AnyLabels()
    try:
        render(job)
    except Fault as fault:
        # The template may have refused a label's value, which we made up.
        if not (labels.consulted and fault.kind == "execution"):
            raise


def _engine(job: Program) -> _Engine:
    """Imported on first use: most installations need only one, and every child pays for it."""
    module = "jinja" if job["field"] == "jinja2" else "go"
    return cast(_Engine, importlib.import_module(f"rendering.engines.{module}"))


def _texts(job: Render, context: dict[str, Any]) -> _Texts:
    text = _engine(job).render(job["source"], job["field"], context) if job["source"] else ""
    if "release" not in job:
        return _Texts("", text)
    return _Texts(text, helm.template(job["release"], manifests.parse_values(text)))


def _guarded_texts(job: Render, suspects: dict[str, Any]) -> _Texts:
    try:
        texts = _texts(job, job["context"])
    except Fault as fault:
        if fault.kind == "malformed" and _any_stand_in(job, suspects, lambda _: True):
            raise _unsafe(suspects) from None
        raise
    actual = _structure(texts)
    if actual is None:
        safe = not _any_stand_in(job, suspects, lambda _: True)  # Else parsing reports it.
    else:
        safe = _any_stand_in(job, suspects, lambda structure: structure == actual)
    if not safe:
        raise _unsafe(suspects)
    return texts


def _any_stand_in(job: Render, suspects: dict[str, Any], accept: Callable[[Any], bool]) -> bool:
    """Whether the values without their line breaks give YAML with an acceptable structure."""
    context = job["context"]
    for stand_in in line_breaks.stand_ins(suspects):
        with suppress(Fault):
            texts = _texts(job, context | {"parameters": context["parameters"] | stand_in})
            if (structure := _structure(texts)) is not None and accept(structure):
                return True
    return False


def _structure(texts: _Texts) -> list[Any] | None:
    try:
        return [line_breaks.structure(text) for text in texts]
    except YamlError:
        return None


def _unsafe(suspects: dict[str, Any]) -> Fault:
    return Fault(
        "unsafe",
        "line breaks in the value change the structure of the rendered YAML. Remove them, or "
        "have the Template quote or indent the value, or mark the parameter raw",
        "parameter " + " or ".join(map(repr, suspects)),
    )


JOBS: dict[str, Callable[[Any], Any]] = {
    "check": check,
    "render": render,
    "trial": trial,
    "pull": helm.pull,
}
