"""Help, and what each command says when it can't even begin."""

import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import typer
import yaml

from template_operator.cli import app
from template_operator.stack.loopback import HOST, free_port
from template_operator.stack.operator import PROGRAM
from tests.support.manifests import config_map, template

COMMANDS = typer.main.get_command(app).commands
NEED_A_CLUSTER = [["status", "x"], ["stuck"], ["reconcile", "x"], ["suspend", "x"], ["resume", "x"]]


@pytest.fixture
def dead_cluster(tmp_path):
    config = {
        "current-context": "dead",
        "contexts": [{"name": "dead", "context": {"cluster": "dead", "user": "dead"}}],
        "clusters": [{"name": "dead", "cluster": {"server": f"https://{HOST}:{free_port()}"}}],
        "users": [{"name": "dead", "user": {"token": "none"}}],
    }
    path = tmp_path / "kubeconfig"
    path.write_text(yaml.safe_dump(config))
    return path


def test_the_program_prints_its_version():
    printed = subprocess.check_output([*PROGRAM, "--version"], text=True)

    assert printed == f"template-operator {version('template-operator')}\n"


def test_help_loads_no_client_library():
    code = "import sys, template_operator.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert not {"temporalio", "kubernetes", "aiohttp", "pydantic"} & set(loaded)


def test_help_lists_every_command_and_each_has_its_own(bare_cli):
    overview = bare_cli("--help")

    for name in COMMANDS:
        assert re.search(rf"^  {name} +\w", overview.out, re.MULTILINE)
        own = bare_cli(name, "-h")
        assert (own.code, own.out.split()[:3]) == (0, ["Usage:", "template-operator", name])


def test_the_manual_has_every_command_flag_and_variable():
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()

    for name, command in COMMANDS.items():
        assert f"`{name}" in manual
        for parameter in command.params:
            flags = [flag for flag in parameter.opts if flag.startswith("--")]
            assert all(flag in manual for flag in flags), (name, flags)
            assert (parameter.envvar or "") in manual


def test_every_flag_of_the_operator_has_a_variable():
    for parameter in COMMANDS["run"].params:
        assert parameter.envvar == f"TEMPLATE_OPERATOR_{parameter.name.upper()}"


@pytest.mark.parametrize("arguments", NEED_A_CLUSTER, ids=lambda arguments: arguments[0])
def test_without_a_cluster_to_reach(bare_cli, arguments, dead_cluster, tmp_path):
    unconfigured = bare_cli(*arguments, env={"HOME": tmp_path})
    unreachable = bare_cli(*arguments, "--kubeconfig", dead_cluster)

    assert (unconfigured.code, unconfigured.out) == (1, "")
    assert unconfigured.err.startswith("error: no cluster is configured")
    assert (unreachable.code, unreachable.out) == (1, "")
    assert unreachable.err.startswith(f"error: can't reach the API server at https://{HOST}")


def test_diff_exits_2_on_errors(bare_cli, dead_cluster, tmp_path):
    path = tmp_path / "app.yaml"
    missing = bare_cli("diff", "-f", path)
    path.write_text(yaml.safe_dump(template("app", "default", config_map("settings"))))
    unconfigured = bare_cli("diff", "-f", path, env={"HOME": tmp_path})
    unreachable = bare_cli("diff", "-f", path, env={"KUBECONFIG": dead_cluster})

    assert (missing.code, unconfigured.code, unreachable.code) == (2, 2, 2)
    assert "app.yaml: No such file" in missing.err
    assert "no cluster is configured" in unconfigured.err
    assert "can't reach the API server" in unreachable.err


def test_replay_without_a_temporal_to_reach(bare_cli):
    address = f"{HOST}:{free_port()}"
    unconfigured = bare_cli("replay")
    unreachable = bare_cli("replay", env={"TEMPORAL_ADDRESS": address})

    assert (unconfigured.code, unreachable.code) == (1, 1)
    assert "set TEMPORAL_ADDRESS" in unconfigured.err
    assert unreachable.err.startswith(f"error: can't connect to Temporal at {address}")


@pytest.mark.parametrize(
    ("arguments", "code", "complaint"),
    [
        (["stats"], 2, "No such command"),
        (["status"], 2, "Missing argument"),
        (["stuck", "--wide"], 2, "--wide"),
        (["stuck", "-o", "xml"], 2, "'xml' is not one of"),
        (["diff"], 2, "--filename"),
        (["run", "--concurrency=0"], 2, "--concurrency"),
        (["status", "pod/web"], 1, "'pod/web' is not an instance"),
        (["suspend", "web?dryRun=All"], 1, "no instance can be named"),
        (["stuck", "-n", "../x"], 1, "no namespace can be named"),
        (["stuck", "--kubeconfig", "nowhere"], 1, "can't use kubeconfig nowhere: no such file"),
    ],
)
def test_bad_arguments_are_named(bare_cli, arguments, code, complaint):
    result = bare_cli(*arguments)

    assert (result.code, result.out) == (code, "")
    assert complaint in result.err


def test_variables_stand_in_for_flags(bare_cli, dead_cluster):
    env = {"TEMPLATE_OPERATOR_KUBECONFIG": dead_cluster, "TEMPLATE_OPERATOR_CONTEXT": "other"}

    assert "other" in bare_cli("stuck", env=env).err
    assert "can't reach" in bare_cli("stuck", "--context", "dead", env=env).err
    assert (
        "'loud' is not one of" in bare_cli("run", env={"TEMPLATE_OPERATOR_LOG_LEVEL": "loud"}).err
    )
