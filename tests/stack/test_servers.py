"""Starting, stopping and restarting the local servers."""

import socket
import subprocess
import sys

import pytest

from template_operator.errors import CommandError
from template_operator.stack.local import LocalStack
from template_operator.stack.loopback import HOST, free_port
from template_operator.stack.process import Process
from template_operator.stack.temporal import TemporalServer, without_temporal_settings
from template_operator.tools import program
from workflows.display import SEARCH_ATTRIBUTES


def temporal(server, *arguments):
    command = [program("temporal"), *arguments, "--address", server.address]
    return subprocess.check_output(command, env=without_temporal_settings(), text=True)


def test_temporal_keeps_its_data_until_wiped(tmp_path):
    server = TemporalServer(tmp_path)
    try:
        server.start()
        temporal(server, "operator", "namespace", "create", "--namespace", "remembered")
        with pytest.raises(CommandError, match="in use by another Temporal"):
            TemporalServer(tmp_path).start()
        server.stop(grace=0)
        server.start()
        assert "remembered" in temporal(server, "operator", "namespace", "list")
        server.stop(grace=0)
        server.wipe()
        server.start()
        assert "remembered" not in temporal(server, "operator", "namespace", "list")
    finally:
        server.stop(grace=0)
    assert not server.running


def test_a_new_temporal_has_the_search_attributes_at_once(tmp_path):
    """Otherwise the first instances would wait for Temporal to learn of them."""
    server = TemporalServer(tmp_path)
    try:
        server.start()
        query = " AND ".join(f"{key.name} = 'none'" for key in SEARCH_ATTRIBUTES)
        assert temporal(server, "workflow", "count", "--query", query).split() == ["Total:", "0"]
    finally:
        server.stop(grace=0)


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(CommandError, match=f"can't use {HOST}:{port} for Temporal's UI"):
            TemporalServer(tmp_path, ui_port=port).start()


def test_a_port_is_not_handed_to_two_processes_even_while_nothing_listens():
    port = free_port()
    ask = f"from template_operator.stack.loopback import free_port; print(free_port({port}))"

    assert int(subprocess.check_output([sys.executable, "-c", ask])) != port
    assert free_port(port) == port


def test_a_server_that_dies_while_starting_is_quoted(tmp_path):
    process = Process("the server", tmp_path / "server.log")
    process.start([sys.executable, "-c", "raise SystemExit('no space left')"])
    with pytest.raises(CommandError, match=r"(?s)the server exited with status 1.*no space left"):
        process.wait_until(lambda: False)


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("env", "is not a state folder"), ("format", "holds state in the format 'mine'")],
)
def test_a_folder_that_is_not_ours_is_left_alone(tmp_path, name, complaint):
    (tmp_path / name).write_text("mine")
    with pytest.raises(CommandError, match=complaint), LocalStack(tmp_path):
        pass
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}
