"""Our Go templates against real Go, which `helm template` runs for us."""

import base64
import json
import re
import subprocess
from pathlib import Path
from typing import Any

import pytest

from rendering import yaml
from rendering.engines import go
from rendering.engines.go import functions
from rendering.fault import Fault
from template_operator.tools import program

DATA = {
    "s": "hello",
    "unicode": "héllo wörld",
    "empty": "",
    "i": 3,
    "zero": 0,
    "f": 1.5,
    "big": 1e6,
    "t": True,
    "null": None,
    "list": ["a", "b", "c"],
    "none": [],
    "mixed": [1, "a", None, True, 2.5, ["x"], {"k": None}],
    "map": {"b": 2, "a": "one"},
    "nomap": {},
    "nested": {"items": [{"name": "x", "port": 80}], "deep": {"er": "<v>"}, "nothing": None},
}
LINES = Path(__file__).with_name("go_cases.txt").read_text(encoding="utf-8").splitlines()
CASES = [line.replace("⏎", "\n") for line in LINES if line and not line.startswith("#")]
FAILS = None


def ours(case: str) -> str | None:
    try:
        return go.render(case, "gotemplate", DATA)
    except Fault:
        return FAILS


def go_expression(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{json.dumps(key)} {go_expression(item)}" for key, item in value.items())
        return f"(dict {' '.join(pairs)})"
    if isinstance(value, list):
        return f"(list {' '.join(map(go_expression, value))})"
    if type(value) is int:
        return f"(int64 {value})"
    return "nil" if value is None else json.dumps(value)


def run_helm(chart: Path, cases: dict[int, str]) -> dict[int, str] | int:
    """Each case's result, or the number of a case that fails."""
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: cases, version: 1.0.0}")
    calls = ["kind: Results"]
    for number, case in cases.items():
        (chart / f"templates/_case{number}.tpl").write_text(case, encoding="utf-8")
        name = f'"cases/templates/_case{number}.tpl"'
        calls.append(
            f"case{number}: {{{{ include {name} {go_expression(DATA)} | b64enc | quote }}}}"
        )
    (chart / "templates/results.yaml").write_text("\n".join(calls))
    helm = subprocess.run([program("helm3"), "template", chart], capture_output=True, text=True)
    if helm.returncode != 0:
        culprit = re.search(r"_case(\d+)\.tpl", helm.stderr)
        assert culprit or len(cases) == 1, helm.stderr
        return int(culprit[1]) if culprit else next(iter(cases))
    [results] = yaml.load_documents(helm.stdout)
    return {
        number: base64.b64decode(results[f"case{number}"]).decode(errors="surrogateescape")
        for number in cases
    }


@pytest.fixture(scope="module")
def our_results() -> list[str | None]:
    return [ours(case) for case in CASES]


@pytest.fixture(scope="module")
def go_results(
    our_results: list[str | None], tmp_path_factory: pytest.TempPathFactory
) -> dict[int, str]:
    """One failure ends a run of Helm, so the cases that are likely to fail each get their own."""
    batches = [{n: case} for n, case in enumerate(CASES) if our_results[n] is FAILS]
    batches.append({n: case for n, case in enumerate(CASES) if our_results[n] is not FAILS})
    results: dict[int, str] = {}
    for batch in batches:
        while batch:
            outcome = run_helm(tmp_path_factory.mktemp("chart"), batch)
            if isinstance(outcome, dict):
                results |= outcome
                break
            del batch[outcome]
    return results


@pytest.mark.parametrize("number", range(len(CASES)), ids=[case[:40] for case in CASES])
def test_the_result_is_gos(
    number: int, our_results: list[str | None], go_results: dict[int, str]
) -> None:
    assert our_results[number] == go_results.get(number, FAILS), CASES[number]


def test_every_function_has_a_case() -> None:
    assert set(functions.table()) - set(re.findall(r"\w+", " ".join(CASES))) == set()
