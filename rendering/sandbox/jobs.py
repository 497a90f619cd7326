"""What a child process can be asked to do."""

import importlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Literal, NamedTuple, NotRequired, Protocol, TypedDict, cast

from rendering import line_breaks, manifests, patterns
from rendering.chart_apis import groups_in_archive
from rendering.chart_crds import apis_in_archive, is_shared
from rendering.chart_functions import generators_in_archive
from rendering.chart_objects import chart_objects
from rendering.chart_questions import may_ask_the_cluster
from rendering.engines import helm
from rendering.fault import Fault
from rendering.generated import settling, tracing
from rendering.generated.memory import Memory
from rendering.generated.seeded import SeededTape
from rendering.generated.tape import Tape, digest_of, playing
from rendering.patches import apply_patches
from rendering.yaml import YamlError


class Program(TypedDict):
    field: Literal["gotemplate", "jinja2", "valuesTemplate", "health", "query"]
    source: str


class Render(Program):
    context: dict[str, Any]
    distrusted: list[str]
    """The parameters whose line breaks must add no structure."""
    release: NotRequired[helm.Release]
    patches: NotRequired[list[dict[str, Any]]]
    memory: NotRequired[str]
    """The generated values to hand out, in order."""
    edition: NotRequired[str]
    """As the tape takes it."""
    seed: NotRequired[str]
    """Stands in for `memory`, outside of a cluster."""


class Settle(Render):
    history: dict[str, Any]
    """The fields of a `settling.History`."""


class CheckHealthRules(Program):
    expressions: dict[str, str]
    """By their place in the Template."""


class Assess(Program):
    cases: list[tuple[dict[str, str], dict[str, Any]]]
    """Each is a health rule and an object."""


class _Engine(Protocol):
    def check(self, source: str, field: str) -> None: ...
    def render(self, source: str, field: str, context: dict[str, Any]) -> str: ...


class _Texts(NamedTuple):
    values: str
    manifests: str


class _AnyLabels(dict[str, str]):
    """The labels of a trial render's made-up instance. Every label that is asked for exists."""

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
    _engine(engine_of(job)).check(job["source"], job["field"])


def render(job: Render) -> list[dict[str, Any]]:
    if "seed" in job:
        return _render(job, SeededTape(job["seed"]))
    return _render(job, Tape(job.get("edition", ""), Memory.loads(job.get("memory", "")).calls))


def draw(job: Render) -> tuple[list[dict[str, Any]], str | None]:
    """A first render, and the values that it had to draw. None if it generates nothing."""
    known = dict.fromkeys(Memory.loads(job["memory"]).calls)
    tape = Tape(job["edition"], spare=known)
    documents = _documents(job, tape) if job["field"] == "valuesTemplate" else _render(job, tape)
    drawn = Memory([use.call for use in tape.uses if use.call not in known])
    return documents, drawn.dumps() if tape.uses else None


def settle(job: Settle) -> tuple[Any, ...]:
    """Gives a `settling.Settled` as plain data. Here, `memory` has what `draw` has drawn."""
    namespace = job["context"]["instance"]["namespace"]
    source = digest_of(job["source"])
    program = tracing.Program(partial(_documents, job), source, job["edition"], namespace)
    history, drawn = settling.History(**job["history"]), Memory.loads(job["memory"]).calls
    settled = settling.settle(program, history, drawn)
    unrecorded = list(map(tuple, settled.unrecorded))
    return settled.objects, settled.memory, unrecorded, settled.with_random_values


def _documents(job: Render, tape: Tape) -> list[dict[str, Any]]:
    """What the program itself gives: the objects or, for a chart, one that holds its values."""
    text = _text(job, job["context"], tape)
    if job["field"] != "valuesTemplate":
        return apply_patches(manifests.parse_objects(text), job.get("patches", []))
    values = manifests.parse_values(text)
    return [{"apiVersion": "", "kind": "Values", "metadata": {"name": ""}, "values": values}]


def _render(job: Render, tape: Tape) -> list[dict[str, Any]]:
    parameters = job["context"]["parameters"]
    multiline = {
        name: parameters[name]
        for name in job["distrusted"]
        if line_breaks.has_line_breaks(parameters[name])
    }
    texts = _checked_texts(job, multiline, tape) if multiline else _texts(job, job["context"], tape)
    if "release" in job:
        return chart_objects(texts.manifests, job["release"], job.get("patches", []))
    return apply_patches(manifests.parse_objects(texts.manifests), job.get("patches", []))


def check_health_rules(job: CheckHealthRules) -> None:
    for place, source in job["expressions"].items():
        _engine("cel").check(source, place)


def assess(job: Assess) -> list[tuple[str, str]]:
    from rendering.engines import cel

    return [cel.decide(*case) for case in job["cases"]]


def trial(job: Render) -> list[dict[str, Any]]:
    """Only the shared CRDs, on which the chart's capabilities depend."""
    labels = job["context"]["instance"]["labels"] = _AnyLabels()
    try:
        return list(filter(is_shared, render(job)))
    except Fault as fault:
        # The template may have refused a label's value, which we made up.
        if not (labels.consulted and fault.kind == "execution"):
            raise
        return []


def load(engine: str) -> None:
    """Does an engine's imports and setup, so that they don't count as a template's own time."""
    _engine(engine).check("", "")


def engine_of(job: Program) -> str:
    return {"jinja2": "jinja", "health": "cel"}.get(job["field"], "go")


def _engine(name: str) -> _Engine:
    """Imported on first use: most installations need only one, and every child pays for it."""
    return cast(_Engine, importlib.import_module(f"rendering.engines.{name}"))


def _text(job: Render, context: dict[str, Any], tape: Tape) -> str:
    with playing(tape):
        engine = _engine(engine_of(job))
        return engine.render(job["source"], job["field"], context) if job["source"] else ""


def _texts(job: Render, context: dict[str, Any], tape: Tape) -> _Texts:
    text = _text(job, context, tape)
    if "release" not in job:
        return _Texts("", text)
    return _Texts(text, helm.template(job["release"], manifests.parse_values(text)))


def _checked_texts(job: Render, multiline: dict[str, Any], tape: Tape) -> _Texts:
    parses = partial(_parses_without_breaks, job, multiline, tape)
    try:
        texts = _texts(job, job["context"], tape)
    except Fault as fault:
        if fault.kind == "malformed" and parses(lambda _: True):
            raise _unsafe(multiline) from None
        raise
    actual = _structure(texts)
    if actual is None:
        # If the YAML is broken without the line breaks too, parsing it will report that.
        safe = not parses(lambda _: True)
    else:
        safe = parses(lambda structure: structure == actual)
    if not safe:
        raise _unsafe(multiline)
    return texts


def _parses_without_breaks(
    job: Render, multiline: dict[str, Any], first: Tape, accept: Callable[[Any], bool]
) -> bool:
    """Whether the values without their line breaks give YAML with an acceptable structure.

    Each render gets the generated values of the first, so that a random key is the same in all.
    """
    context, calls = job["context"], [use.call for use in first.uses]
    for variant in line_breaks.single_line_variants(multiline):
        with suppress(Fault):
            parameters = context["parameters"] | variant
            texts = _texts(
                job, context | {"parameters": parameters}, Tape(job.get("edition", ""), calls)
            )
            if (structure := _structure(texts)) is not None and accept(structure):
                return True
    return False


def _structure(texts: _Texts) -> list[Any] | None:
    try:
        return [line_breaks.structure(text) for text in texts]
    except YamlError:
        return None


def _unsafe(multiline: dict[str, Any]) -> Fault:
    return Fault(
        "unsafe",
        "line breaks in the value change the structure of the rendered YAML. Remove them, or "
        "have the Template quote or indent the value, or mark the parameter raw",
        "parameter " + " or ".join(map(repr, multiline)),
    )


def _guarded_pull(job: helm.Pull) -> None:
    from rendering import guarded_pull  # A process that renders is smaller without an HTTP client.

    guarded_pull.pull(job)


JOBS: dict[str, Callable[[Any], Any]] = {
    "load": load,
    "check": check,
    "render": render,
    "trial": trial,
    "text": lambda job: _text(job, job["context"], Tape("")),
    "draw": draw,
    "settle": settle,
    "generators": lambda job: tuple(generators_in_archive(job["release"]["chart"])),
    "api_groups": lambda job: groups_in_archive(job["release"]["chart"]),
    "asks": lambda job: may_ask_the_cluster(job["release"]["chart"]),
    "default_capabilities": lambda job: helm.default_capabilities(job["release"]),
    "apis_in_archive": lambda job: sorted(apis_in_archive(job["release"]["chart"])),
    "check_health_rules": check_health_rules,
    "assess": assess,
    "pull": helm.pull,
    "guarded_pull": _guarded_pull,
    "search": lambda job: tuple(patterns.search(*job)),
}
