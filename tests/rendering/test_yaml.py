"""Our YAML against kubectl's, and its limits."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rendering.yaml import MAX_DEPTH, YamlError, dump, load_documents, read_documents

HEAD = "apiVersion: example.com/v1\nkind: Case\nmetadata: {name: case}\n"
SCALARS = """
    y Y yes Yes YES yEs n N no No NO on On ON off Off OFF true True TRUE tRUE false ~ null Null nULL
    0 -0 +1 -1 007 0o17 0O17 017 -017 08 089 0x1F 0X1f -0x1f 0xG 0b101 -0b101 0b2 1_000 1__0 _1 1_
    0_8 1.0 1.10 1. .5 -.5 +.5 .5e1 ._5 .5_0 1e3 1E3 1e+3 1e-3 1.5e300 1e999 1e 1_0.5 1e21 1e18
    123456789.125 9223372036854775807 9223372036854775808 -9223372036854775808
    -9223372036854775809 18446744073709551616 1.2.3 22:22 1:2:3 190:20:30.15 2024-01-02
    2024-01-02T03:04:05Z 2024-1-2 = + . .. -x 1Gi 100m 0.1m inf nan NaN Infinity .Infinity ٣ é <<
""".split()  # noqa: SIM905
VALUES = [
    *SCALARS,
    *("", "'1'", '"yes"', "!!str 1", "!!int '3'", "!!float 1", "!!bool 'yes'", "!!null ''"),
    *("!!binary aGk=", "!custom 1", "! 1", "!!timestamp 2024-01-02", "!!set {a, b}"),
    *("|\n  a\n   b\n", "|-\n  1\n", "|+\n  a\n\n", ">\n  a\n  b\n\n  c\n", "a\n  b", "a # b"),
    *(r'"\t\x41\u00e9\U0001F600\e\0\_"', "'it''s'", "[a, [1, y], {b: n}, ]", "{a, b: }", "[a: 1]"),
    *("{1: a, 0x10: b, 1.50: c, 1e3: d, y: e, off: f, 1e7: g, 0.1: h, 2024-01-02: i, .inf: j}",),
    *("{a: 1, a: 2}", "[&x {k: 1}, *x]", "[&s text, *s, {*s : 1}]", "{'<<': 1}", "{? a : 1}"),
    *("[&m {a: 1, b: 1}, {<<: *m, b: 2}, {b: 2, <<: *m}]", "{<<: [{a: 1}, {a: 2, b: 2}]}"),
]
REFUSED = [
    *(".inf", "-.inf", ".nan", "{~: 1}", "{[a]: 1}", "{{ a }}", "*nowhere", "&a [*a]", "a: b"),
    *("!!int a", "!!binary a", "{<<: 1}", "'open", "[a", "@a", "\n\tb: 1", "\x01", r'"\q"'),
]

scalars = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False).filter(lambda n: not n.is_integer())
    | st.text()
    | st.sampled_from(SCALARS)
)
keys = st.text(max_size=8) | st.sampled_from(SCALARS)
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner))


def typed(value):
    """As JSON, so that 1, 1.0 and true all differ."""
    return json.dumps(value, sort_keys=True)


def test_values_are_read_as_kubectl_reads_them(local_kubectl):
    text = HEAD + "".join(f"case{number}: {value}\n" for number, value in enumerate(VALUES))
    theirs, [ours] = json.loads(local_kubectl(text, "json")), load_documents(text)
    for number, value in enumerate(VALUES):
        expected, actual = theirs[f"case{number}"], ours[f"case{number}"]
        if isinstance(actual, float) and abs(actual) >= 2**63:
            expected = float(expected)  # Go prints such a float without an exponent.
        assert typed(actual) == typed(expected), value


@pytest.mark.parametrize("value", REFUSED)
def test_what_kubectl_refuses_is_refused(local_kubectl, value):
    text = f"{HEAD}case: {value}\n"
    assert local_kubectl(text, "json") is None
    with pytest.raises(YamlError) as caught:
        load_documents(text)
    assert caught.value.line in (4, 5)


def test_kubectl_writes_what_we_write(local_kubectl):
    strings = [text for text in SCALARS if text != "<<"]
    value = {"strings": strings, "keys": dict.fromkeys(["a10", "a9", "B", "_", "1"], 1)}
    value |= {"apiVersion": "example.com/v1", "kind": "Case", "text": "a\n b\n", "none": [{}]}
    value["metadata"] = {"name": "case", "labels": {"seen": "yes"}}
    assert dump(value) == local_kubectl(json.dumps(value), "yaml")


def test_empty_documents_are_skipped_and_the_others_know_their_line():
    documents = read_documents("\ufeff---\n# only a comment\n---\na: 1\r\n---\n\n\nb: 2\n---\n")
    assert [(each.value, each.line) for each in documents] == [({"a": 1}, 4), ({"b": 2}, 8)]


def test_json_may_be_concatenated_and_use_what_yaml_lacks():
    text = '{\n\t"a": "\\ud83d\\ude00\\/"\n}\n{"b": 1.0}'
    assert typed(load_documents(text)) == typed([{"a": "😀/"}, {"b": 1}])


def test_an_alias_is_a_copy():
    [[first, second]] = load_documents("[&a {k: []}, *a]")
    first["k"].append(1)
    assert second == {"k": []}


@pytest.mark.parametrize("seed", ["x", "x" * 100_000, "[]"])
def test_an_alias_bomb_is_refused(seed):
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 30)]
    with pytest.raises(YamlError, match="aliases expand"):
        load_documents("\n".join([f"l0: &l0 {seed}", *levels]))


@pytest.mark.parametrize("opening, closing", [("[", "]"), ('{"a":', "}")])
@pytest.mark.parametrize("depth", [MAX_DEPTH + 1, 50_000])
def test_deep_nesting_is_refused(opening, closing, depth):
    assert load_documents(opening * MAX_DEPTH + "1" + closing * MAX_DEPTH)
    with pytest.raises(YamlError, match=r"levels deep|nesting depth"):
        load_documents(opening * depth + "1" + closing * depth)


@pytest.mark.parametrize(
    "text, hint",
    [
        ("a:\n\tb: 1", "not tabs"),
        ("\n```yaml\na: 1", "Markdown"),
        ("a:\xa01\nb: 2", "no-break space on line 1"),
    ],
)
def test_what_is_hard_to_see_is_named(text, hint):
    with pytest.raises(YamlError, match=f"line 2: .*{hint}"):
        load_documents(text)


@given(values)
def test_what_is_written_is_read_back(value):
    assert typed(load_documents(dump({"value": value}))) == typed([{"value": value}])


@given(st.text(" \n\t:-[]{},&*!|>'\"#<%?a1.e\\\ud800") | st.text())
def test_any_text_gives_json_or_an_error_with_a_line(text):
    try:
        documents = load_documents(text)
    except YamlError as error:
        assert error.line >= 1
    else:
        assert json.loads(json.dumps(documents, allow_nan=False)) == documents
