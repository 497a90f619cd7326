"""Our JSONPath against kubectl's."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rendering import jsonpath

DATA = {
    "apiVersion": "example.com/v1",
    "kind": "Case",
    "metadata": {"name": "case", "annotations": {"example.com/a-b": "note"}},
    "data": {"tls.crt": "pem", "where": "here", "a/b": "slash", "a b": "space", "0": "zero"},
    "one": {"only": {"deep": 1}},
    "none": [],
    "null": None,
    "numbers": [10, 11, 12, 13, 14],
    "grid": [[1, 2], [3, 4]],
    "ratio": 0.5,
    "on": True,
    "ports": [
        {"name": "http", "port": 80, "weight": 0.5, "open": True, "peer": "http", "tags": ["a"]},
        {"name": "a)b", "port": 443, "weight": 1.5, "open": False, "peer": "x", "tags": ["b", "c"]},
        {"name": "dns", "port": 53},
    ],
}
AGREED = r"""
{.metadata.name}
{$.metadata.name}
{@.metadata.name}
{ .metadata.name }
{.metadata .name}
name={.metadata.name}/{.kind}}
{.data.tls\.crt}
{.data['tls\.crt']}
{['data']['where']}
{.data.where}
{.data.a/b}
{.data.a\ b}
{.data.0}
{.metadata.annotations.example\.com/a-b}
{.ratio} {.on} {.ports[0].port} {.null}
{.one} {.numbers} {.none} {.ports[2]}
{.one.*}
{.one.*.deep}
{.numbers.*}
{.numbers[0]} {.numbers[-1]} {.numbers[-5]}
{.numbers[*]}
{.numbers[:]}
{.numbers[1:3]}
{.numbers[:2]} {.numbers[3:]} {.numbers[-2:]} {.numbers[:-3]}
{.numbers[::2]} {.numbers[1:5:3]} {.numbers[1:3:]}
{.numbers[2:2]}
{.numbers[0,2]} {.numbers[4, 0]} {.numbers[0,3:]}
{.none[*]}
{.null[*]}
{.absent[*].a}
{.grid[*][0]} {.grid[1][*]} {.grid[*]} {.grid[*][*]}
{.ports[*].name}
{.ports[*].weight}
{.ports[*].tags[*]}
{.ports[*]['name','port']}
{.ports[0]['name', 'port']}
{.ports..port}
{..deep}
{.one..deep}
{.ports[?(@.name=="http")].port}
{.ports[?(@.name=='dns')].port}
{.ports[?(@.name == "a)b")].port}
{.ports[?(@.name!="http")].port}
{.ports[?(@.name=="absent")].port}
{.ports[?(@.name<"e")].port}
{.ports[?(@.port==80)].name}
{.ports[?(@.port>53)].name} {.ports[?(@.port>=53)].name}
{.ports[?(@.port<80)].name} {.ports[?(@.port<=80)].name} {.ports[?(@.port>-1)].name}
{.ports[?(@.weight>1.0)].name}
{.ports[?(@.open==true)].name} {.ports[?(@.open!=true)].name}
{.ports[?(@.open)].name}
{.ports[?(@.peer!="x")].name}
{.ports[?(@.name==@.peer)].port}
{.ports[?(@.tags[0]=="b")].name}
{.numbers[?(@>12)]}
{.ports[?(@.port>53)]['name','peer']}
{"a\tb\n"}{'c"d'}{"}"}
{range .ports[*]}{.name}={.port};{end}
{range .ports[*]}[{.weight}]{end}after {.kind}
{range .ports[:2]}{.name}:{range .tags[*]}{@},{end}{"\n"}{end}
{range .numbers[*]}{@}{end}
{range .none[*]}x{end}
{range .one}{.only.deep}{end}
plain text
""".strip().splitlines()
REFUSED = r"""
{.a
{.a[0}
{.a[x]}
{.a["b"]}
{.numbers[::0]}
{.numbers[::-1]}
{.ports[?(@.port=80)]}
{.ports[?(@.port==80]}
{.ports[?(@.name=="http" && @.port==80)]}
{.ports[?(@.tags[*]=="b")]}
{....a}
{metadata.name}
{"open}
{end}
{.one[*]}
{.kind[0]}
{.a,.b}
""".strip().splitlines()


def evaluate(text, data=DATA):
    with jsonpath.limited_work():
        return jsonpath.parse_template(text).text(data)


@pytest.fixture(scope="module")
def kubectl_results(local_kubectl):
    printed = local_kubectl(json.dumps(DATA), f"jsonpath={'§'.join(AGREED)}")
    return dict(zip(AGREED, printed.split("§"), strict=True))


@pytest.mark.parametrize("text", AGREED)
def test_the_result_is_kubectls(kubectl_results, text):
    assert evaluate(text) == kubectl_results[text]


@pytest.mark.parametrize("text", REFUSED)
def test_what_kubectl_refuses_is_refused(local_kubectl, text):
    assert local_kubectl(json.dumps(DATA), f"jsonpath={text}") is None
    with pytest.raises(jsonpath.JsonPathError):
        evaluate(text)


@pytest.mark.parametrize(
    "text, data, expected",
    [
        ("{.a[1:9]}", {"a": [1, 2]}, "2"),
        ("{.a[*].b[*]}", {"a": [{"b": []}, {"b": [1]}]}, "1"),
        ("{.a[?(@.p==80)].n}", {"a": [{"p": "http", "n": 1}, {"p": 80, "n": 2}]}, "2"),
        ("{.a[?(@>1)]}", {"a": [0.5, 1.5]}, "1.5"),
        ("{.*}", {"b": 2, "a": 1}, "1 2"),
        ("{.a}", {"a": ["<&>"]}, '["<&>"]'),
        (".a.b", {"a": {"b": 1}}, "1"),
    ],
)
def test_the_documented_differences(text, data, expected):
    assert evaluate(text, data) == expected


@pytest.mark.parametrize("text", ["{.absent}", "{.numbers[5]}", "{.kind.a}", "x{.null.a}"])
def test_a_single_value_that_is_absent_is_no_match(text):
    with pytest.raises(jsonpath.NoMatch):
        evaluate(text)


@pytest.mark.parametrize("text", ["{" + "..a" * 12 + "}", "{range ..a}" * 12 + "{end}" * 12])
def test_runaway_paths_are_stopped(text):
    data = {}
    for _ in range(60):
        data = {"a": data}
    with pytest.raises(jsonpath.TooExpensive):
        evaluate(text, data)


PIECES = [*"{}.[]()?@$*,:'\"\\=<! -019", "..", "range ", "end", "ports", "name", "[?(", ")]"]


@given(st.lists(st.sampled_from(PIECES)).map("".join) | st.text())
def test_any_text_gives_a_result_or_our_error(text):
    try:
        result = evaluate(f"{{{text}}}")
    except jsonpath.JsonPathError as error:
        assert str(error)
    else:
        assert isinstance(result, str)


keys = st.text(min_size=1).filter(lambda key: key != "*" and not set(key) & set("\\\n"))


@given(st.lists(keys | st.integers(0, 3), min_size=1, max_size=5))
def test_any_value_can_be_addressed(steps):
    data, text = "found", ""
    for step in reversed(steps):
        if isinstance(step, int):
            data, text = [None] * step + [data], f"[{step}]{text}"
        else:
            data, text = {step: data}, "." + "".join(f"\\{c}" for c in step) + text
    assert evaluate(f"{{{text}}}", data) == "found"
    assert not jsonpath.parse_path(text).matches_many
