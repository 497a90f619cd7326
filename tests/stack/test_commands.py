"""`dev` and `demo`, run as users run them."""

import json
import os
import re
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import urllib3

from template_operator.stack.files import write_private
from template_operator.stack.loopback import HOST, answers, free_port
from template_operator.stack.operator import PROGRAM
from tests.support.manifests import config_map, instance, stream, template

pytestmark = [pytest.mark.cluster, pytest.mark.early]


def processes_marked(marker):
    """Every descendant inherits TMPDIR, whatever becomes of its parent."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"TMPDIR={marker}\0".encode() in (process / "environ").read_bytes():
                found.append((process / "cmdline").read_text())
    return found


def assert_nothing_runs(marker):
    deadline = time.monotonic() + 20
    while left := processes_marked(marker):
        assert time.monotonic() < deadline, f"left behind: {left}"
        time.sleep(0.05)


@contextmanager
def dev(state, *flags, **variables):
    """Yields the process once it says that it is ready."""
    command = [*PROGRAM, "dev", "--state-dir", state, *flags]
    env = os.environ | {"TMPDIR": str(state.parent)} | variables
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any(line.startswith("Ready") for line in process.stdout)
            yield process
        finally:
            process.kill()


def shell(state, script, stdin=""):
    return subprocess.check_output(
        ["sh", "-ec", f'. "$0/env"; export KUBECACHEDIR="$0/kubectl-cache"; {script}', state],
        input=stdin,
        text=True,
    )


def test_dev_serves_keeps_its_state_and_leaves_no_process(tmp_path):
    state = tmp_path / "a state folder"
    objects = stream(template("t", "default", config_map("made")), instance("i", "default", "t"))
    read_uid = "kubectl get configmap made -o jsonpath='{.metadata.uid}'"

    port, log = free_port(), state / "logs" / "operator.log"
    variables = {
        "TEMPLATE_OPERATOR_HTTP_ADDRESS": f"{HOST}:{port}",
        "TEMPLATE_OPERATOR_STATE_DIR": str(tmp_path / "charts"),
        # Meant for some other cluster, which the local operator must leave alone.
        "TEMPLATE_OPERATOR_KUBECONFIG": str(tmp_path / "elsewhere"),
        "TEMPLATE_OPERATOR_CONTEXT": "elsewhere",
    }
    write_private(state / "format", "template-operator dev state 1\n")
    write_private(log, '{"event": "started", "http": "of an earlier run"}\n')

    with dev(state, **variables) as first:
        assert answers(port, "/metrics")
        entries = map(json.loads, log.read_text().splitlines())
        assert [each["http"] for each in entries if "http" in each] == [f"{HOST}:{port}"]
        [operator] = [
            each for each in psutil.Process(first.pid).children() if "run" in each.cmdline()
        ]
        assert operator.environ()["TEMPLATE_OPERATOR_STATE_DIR"] == str(tmp_path / "charts")
        assert "an earlier run" in log.with_suffix(".old.log").read_text()
        shell(state, "kubectl apply -f -; kubectl wait tpli/i --for=condition=Ready", objects)
        uid = shell(state, read_uid)
        workflow = shell(state, "kubectl get tpli i -o jsonpath='{.status.workflowID}'")
        assert "v3." in shell(state, "helm version")
        ui = shell(state, 'printf %s "$TEMPLATE_OPERATOR_TEMPORAL_UI_URL"')
        assert "<html" in urllib3.request("GET", ui).data.decode()

        second = subprocess.run(
            [*PROGRAM, "dev", "--state-dir", state], capture_output=True, text=True
        )
        assert second.returncode != 0
        assert f"(process {first.pid})" in second.stderr
        assert "Traceback" not in second.stderr
        assert (state / "env").exists()

        assert any("kube-apiserver" in command for command in processes_marked(tmp_path))
        first.send_signal(signal.SIGKILL)
        assert_nothing_runs(tmp_path)

    with dev(state, "--no-operator", "--chart-role") as again:
        can = 'kubectl --kubeconfig "$0/operator.kubeconfig" auth can-i -A'
        answers_of_rbac = shell(state, f"{can} delete configmaps; {can} list nodes || true")
        assert answers_of_rbac.split() == ["yes", "no"]
        assert shell(state, read_uid) == uid
        assert workflow in shell(state, "temporal workflow list -o json")
        whoami = shell(state, 'kubectl --kubeconfig "$0/operator.kubeconfig" auth whoami')
        assert "system:serviceaccount:template-operator:template-operator" in whoami
        assert not any(command.endswith("\0run\0") for command in processes_marked(tmp_path))

        again.send_signal(signal.SIGTERM)
        assert again.wait() == 0
        assert processes_marked(tmp_path) == []
        assert not (state / "env").exists()


@pytest.mark.parametrize("address", ["8080", f"{HOST}:0", "taken"])
def test_dev_names_an_unusable_address_before_it_starts_anything(bare_cli, tmp_path, address):
    with socket.create_server((HOST, 0)) as taken:
        address = address.replace("taken", f"{HOST}:{taken.getsockname()[1]}")
        variables = {"TEMPLATE_OPERATOR_HTTP_ADDRESS": address}
        result = bare_cli("dev", "--state-dir", tmp_path / "state", env=variables)
    assert result.code == 1
    assert "TEMPLATE_OPERATOR_HTTP_ADDRESS" in result.err
    assert not (tmp_path / "state").exists()


def test_demo_shows_every_scene_and_leaves_nothing(tmp_path):
    result = subprocess.run(
        [*PROGRAM, "demo"],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr

    intro, address, orphan, bad, blocked, deletion, rollout = re.split(r"\n\d\. ", result.stdout)
    assert "There is no cloud: the demo stands in for it" in " ".join(intro.split())
    assert re.search(r'(?s)\n  \[\]\n.*\n  \["198.51.100.24"\]\n', address)
    assert "configmap/banner" in address
    assert "configmap/banner" not in orphan
    assert re.search(r"(?s)ApplyFailed.*99999.*configmap/receipts.*Reconciled", bad)
    assert re.search(r"(?s)DisposalFailed.*the audit is over.*status: Failed.*Reconciled", blocked)
    assert "configmap/receipts" not in blocked.rpartition("Reconciled")[2]
    assert "service/books" not in deletion
    assert re.search(r"(?s)Revision 2: RolledBack.*shop/store-01.*Revision 3: Complete", rollout)
    assert re.search(r"rest +█+ +8/8", rollout)

    assert_nothing_runs(tmp_path)
    assert list(tmp_path.iterdir()) == []
