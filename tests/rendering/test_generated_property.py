"""Random edits of a template change no generated value that survives them, in either engine."""

import base64
import hashlib
import itertools
from dataclasses import dataclass, field

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.rendering.passes import Passes

LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
# Several calls get the same generator, so only their fields can tell them apart.
GENERATORS = {
    "gotemplate": [
        *["randAlphaNum 16"] * 4,
        "uuidv4",
        "randInt 0 1000000000000 | toString",
        "(print (randAlpha 8) (randNumeric 6) | shuffle)",
    ],
    "jinja2": [
        *["{{ range(99999) | random }}-{{ range(99999) | random }}"] * 4,
        *["{% for _ in range(8) %}{{ letters | random }}{% endfor %}"] * 3,
    ],
}
DECLARATIONS = {
    "gotemplate": "{{ $NAME := CALL }}{{ $all = append $all $NAME }}",
    "jinja2": "{% set NAME %}CALL{% endset %}{% do all.append(NAME) %}",
}
FORMS = {
    "plain": (lambda value: value, "", ""),
    "upper": (str.upper, " | upper", " | upper"),
    "hash": (lambda value: hashlib.sha256(value.encode()).hexdigest(), " | sha256sum", " | sha256"),
    "base64": (
        lambda value: base64.b64encode(value.encode()).decode(),
        " | b64enc",
        " | b64encode",
    ),
}
CONTAINERS = ("key", "line", "item")


@dataclass
class Call:
    name: str
    generator: int
    in_loop: bool


@dataclass
class Field:
    """A key of its own, a line of one file, or an item without a name in one list."""

    name: str
    call: Call
    form: str
    container: str
    secret: int


@dataclass
class Model:
    engine: str
    calls: list[Call] = field(default_factory=list)
    fields: list[Field] = field(default_factory=list)
    tenants: list[str] = field(default_factory=lambda: ["first"])
    inlines: bool = False
    has_checksum: bool = False

    def source(self):
        is_go = self.engine == "gotemplate"
        start = "{{ $all := list }}" if is_go else f"{{% set all, letters = [], '{LETTERS}' %}}"
        loop = (
            "{{ range $t := .parameters.tenants }}"
            if is_go
            else "{% for t in parameters.tenants %}"
        )
        digest = '{{ join "" $all | sha256sum }}' if is_go else "{{ all | join | sha256 }}"
        return "\n".join(
            [
                start,
                *self._scope("shared", in_loop=False),
                loop,
                *self._scope("{{ $t }}" if is_go else "{{ t }}", in_loop=True),
                "{{ end }}" if is_go else "{% endfor %}",
                "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: pod}",
                f'data: {{checksum: "{digest}"}}' * self.has_checksum,
            ]
        )

    def _scope(self, prefix, in_loop):
        for call in self.calls:
            if call.in_loop == in_loop and not self._is_inline(call):
                generator = GENERATORS[self.engine][call.generator]
                yield (
                    DECLARATIONS[self.engine].replace("NAME", call.name).replace("CALL", generator)
                )
        for secret in dict.fromkeys(f.secret for f in self.fields if f.call.in_loop == in_loop):
            own = [f for f in self.fields if (f.secret, f.call.in_loop) == (secret, in_loop)]
            key, line, item = ([f for f in own if f.container == c] for c in CONTAINERS)
            yield f"---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {prefix}-{secret}}}"
            yield "items:"
            yield from (f'- {{for: {f.name}, value: "{self._use(f)}"}}' for f in item)
            yield "stringData:"
            yield from (f'  {f.name}: "{self._use(f)}"' for f in key)
            yield "  file: |\n    [settings]"
            yield from (f"    {f.name} = {self._use(f)}" for f in line)

    def _is_inline(self, call):
        uses = [f for f in self.fields if f.call is call]
        is_plain = self.engine == "gotemplate" or all(f.form == "plain" for f in uses)
        return self.inlines and len(uses) == 1 and is_plain

    def _use(self, field):
        generator, (_, go, jinja) = GENERATORS[self.engine][field.call.generator], FORMS[field.form]
        if self.engine == "jinja2":
            return (
                generator if self._is_inline(field.call) else f"{{{{ {field.call.name}{jinja} }}}}"
            )
        return (
            f"{{{{ {generator if self._is_inline(field.call) else '$' + field.call.name}{go} }}}}"
        )

    def read(self, objects):
        """The text of each field, by the call's name, the tenant and the field's name."""
        texts = {}
        for each in self.fields:
            for tenant in self.tenants if each.call.in_loop else ["shared"]:
                obj = objects[f"{tenant}-{each.secret}"]
                lines = obj["plainData"]["file"].splitlines()[1:]
                found = obj["plainData"] | dict(line.split(" = ") for line in lines)
                found |= {item["for"]: item["value"] for item in obj["items"] or ()}
                texts[each.call.name, tenant, each.name] = found[each.name]
        return texts


def edit(model, draw, numbers):
    def insert(items, item):
        items.insert(draw(st.integers(0, len(items))), item)

    def add_field(call):
        form, container = draw(st.sampled_from(list(FORMS))), draw(st.sampled_from(CONTAINERS))
        secret = draw(st.integers(0, 2))
        insert(model.fields, Field(f"f{next(numbers)}", call, form, container, secret))

    kinds = ["add", "add", "reuse", "move", "remove call", "remove field", "tenants", "restyle"]
    match draw(st.sampled_from(kinds)) if model.calls else "add":
        case "add":
            call = Call(f"c{next(numbers)}", draw(st.integers(0, 6)), draw(st.booleans()))
            insert(model.calls, call)
            add_field(call)
        case "reuse":
            add_field(draw(st.sampled_from(model.calls)))
        case "move":
            model.calls = draw(st.permutations(model.calls))
            model.fields = draw(st.permutations(model.fields))
        case "remove call":
            gone = draw(st.sampled_from(model.calls))
            model.calls = [call for call in model.calls if call is not gone]
            model.fields = [each for each in model.fields if each.call is not gone]
        case "remove field" if model.fields:
            model.fields.remove(draw(st.sampled_from(model.fields)))
        case "tenants":
            model.tenants = draw(st.permutations(model.tenants))[: draw(st.integers(1, 3))]
            insert(model.tenants, f"t{next(numbers)}")
        case "restyle":
            model.inlines, model.has_checksum = draw(st.booleans()), draw(st.booleans())


@pytest.mark.parametrize("engine", list(GENERATORS))
@settings(max_examples=max(settings().max_examples // 4, 1))
@given(data=st.data())
def test_no_surviving_value_changes_and_all_copies_agree(engine, data):
    model, passes, numbers, before = Model(engine), Passes(engine), itertools.count(), {}
    for _ in range(data.draw(st.integers(3, 6))):
        for _ in range(data.draw(st.integers(1, 3))):
            edit(model, data.draw, numbers)
        texts = model.read(passes.render(model.source(), tenants=model.tenants))

        assert {key: texts[key] for key in before if key in texts} == {
            key: text for key, text in before.items() if key in texts
        }
        forms = {each.name: each.form for each in model.fields}
        plain = {key[:2]: text for key, text in texts.items() if forms[key[2]] == "plain"}
        for (call, tenant, name), text in texts.items():
            if (call, tenant) in plain:
                assert text == FORMS[forms[name]][0](plain[call, tenant])
        assert len(set(plain.values())) == len(plain), "two calls have one value"
        before = texts
