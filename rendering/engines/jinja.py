"""Jinja2: sandboxed, strict about undefined names, and printing values as YAML reads them."""

import base64
import hashlib
import inspect
import json
import re
import secrets
import traceback
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from rendering import limits, scalars, yaml
from rendering.fault import Fault, FaultKind, in_template
from rendering.generated.tape import Tape, current_tape
from rendering.masking import decode_base64

# JSON allows these in a string, but YAML refuses them or takes them for line breaks.
_NOT_PLAIN_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_ASSIGNMENT = re.compile(r"\{%[-+]? *set ")
# No template can spell this name.
_SOURCE_LINES = "source lines"


class _Environment(SandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """Looks for a map's key first, so that `x.items` is the key `items`, not dict.items."""
        if isinstance(obj, dict) and attribute in obj.keys():  # noqa: SIM118
            return obj[attribute]
        return super().getattr(obj, attribute)


def check(source: str, field: str) -> None:
    _compiled(source, field)


def render(source: str, field: str, context: dict[str, Any]) -> str:
    pieces, size = [], 0
    template = _compiled(source, field)
    try:
        for piece in template.generate(_copied(context)):
            pieces.append(piece)
            size += len(piece)
            if size > limits.TEXT_BYTES:
                raise Fault("limit", limits.TOO_MUCH_TEXT)
    except (Fault, MemoryError, RecursionError):
        raise
    except Exception as error:
        kind: FaultKind = "undefined" if isinstance(error, jinja2.UndefinedError) else "execution"
        raise in_template(kind, str(error), field, _line_of(error)) from None
    return "".join(pieces)


@lru_cache(maxsize=128)
def _compiled(source: str, field: str) -> jinja2.Template:
    try:
        return _environment().from_string(source, globals={_SOURCE_LINES: source.split("\n")})
    except jinja2.TemplateSyntaxError as error:
        raise in_template("syntax", error.message or "", field, error.lineno) from None


@cache
def _environment() -> _Environment:
    environment = _Environment(
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        finalize=_text,
        loader=jinja2.DictLoader({}),
        extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
    )
    environment.filters.update(_FILTERS)
    environment.globals.update(fail=_fail, lipsum=_lipsum)
    return environment


def _line_of(error: Exception) -> int | None:
    frames = traceback.extract_tb(error.__traceback__)
    return next(
        (frame.lineno for frame in reversed(frames) if frame.filename == "<template>"), None
    )


def _copied(value: Any) -> Any:
    """A deep copy, because a template can change lists and maps in place."""
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    return [_copied(item) for item in value] if type(value) is list else value


def _serializable(value: Any) -> Any:
    """Filters such as `map` give iterators. Iterating an undefined name raises its error."""
    return list(value)


def _to_json(value: Any) -> str:
    text = json.dumps(
        value, separators=(",", ":"), sort_keys=True, ensure_ascii=False, default=_serializable
    )
    return _NOT_PLAIN_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _text(value: Any) -> str:
    """`true`, `null` and JSON, where Python would print `True`, `None` and its own notation."""
    if isinstance(value, bool | list | tuple | dict) or value is None:
        return _to_json(value)
    return scalars.as_text(value) if isinstance(value, float) else str(value)


def _bytes(value: Any) -> bytes:
    return _text(value).encode(errors="surrogateescape")


def _b64decode(value: Any) -> str:
    decoded = decode_base64(_text(value))
    if decoded is None:
        raise ValueError("b64decode: the value is not base64")
    return decoded


def _fail(message: str) -> NoReturn:
    raise ValueError(message)


@jinja2.pass_context  # Without this, Jinja2 would call it only once, when it compiles.
def _random(context: jinja2.runtime.Context, items: Sequence[Any]) -> Any:
    if not len(items):
        return context.environment.undefined("No random item, sequence was empty.")
    tape = _tape_at_this_line()
    return items[tape.value_of("random", items, lambda: secrets.randbelow(len(items)), items)]


def _lipsum(*arguments: Any, **options: Any) -> str:
    def draw() -> str:
        return str(jinja2.utils.generate_lorem_ipsum(*arguments, **options))

    return str(_tape_at_this_line().value_of("lipsum", (arguments, options), draw))


def _tape_at_this_line() -> Tape:
    """The current tape, which is told the line of the template that is being run."""
    frame = inspect.currentframe()
    while frame and "__jinja_template__" not in frame.f_globals:
        frame = frame.f_back
    line = _source_line(frame.f_globals["__jinja_template__"], frame.f_lineno) if frame else ""
    tape = current_tape()
    tape.set_site(line, sets_variable=bool(_ASSIGNMENT.match(line)))
    return tape


@lru_cache(maxsize=128)
def _source_line(template: jinja2.Template, compiled_line: int) -> str:
    lines = template.globals[_SOURCE_LINES]
    return str(lines[min(template.get_corresponding_lineno(compiled_line), len(lines)) - 1].strip())


_FILTERS: dict[str, Callable[..., Any]] = {
    "random": _random,
    "quote": lambda value: _to_json(_text(value)),
    "to_json": _to_json,
    "from_json": lambda value: json.loads(_text(value)),
    "to_yaml": lambda value: yaml.dump(json.loads(_to_json(value))).removesuffix("\n"),
    "from_yaml": lambda value: next(iter(yaml.load_documents(_text(value))), None),
    "b64encode": lambda value: base64.b64encode(_bytes(value)).decode(),
    "b64decode": _b64decode,
    "sha256": lambda value: hashlib.sha256(_bytes(value)).hexdigest(),
}
