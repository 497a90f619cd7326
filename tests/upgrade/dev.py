"""A running `template-operator dev`, seen as the tests' clients see a stack."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import psutil

from template_operator.stack.control_plane import ControlPlane
from template_operator.stack.loopback import HOST
from template_operator.stack.operator import PROGRAM
from template_operator.stack.process import Process
from tests.support import release

_ROOT = Path(__file__).parents[2]


class Dev:
    """Runs a release first, and then this build on the same state folder."""

    def __init__(self, folder, version):
        self._release = release.install(version)
        self.state_dir = folder / "state"
        self.bin_dir = self.state_dir / "bin"
        self.env = {"KUBECONFIG": str(self.state_dir / "kubeconfig")}
        self._process = Process("dev", folder / "dev.log")

    def start_release(self):
        self._start(release.variables(self._release))

    def upgrade(self, in_between=None):
        """Returns what `in_between` does, which is called on a cluster without an operator."""
        assert self.code_folders() == {str(self._release)}
        assert self.stop() == 0
        result = None
        if in_between:
            self._start(release.variables(self._release), "--no-operator")
            result = in_between()
            assert self.stop() == 0
        self._start({"PYTHONPATH": str(_ROOT), "TEMPLATE_OPERATOR_SWEEP_INTERVAL": "3"})
        return result

    def _start(self, variables, *flags):
        command = [*PROGRAM, "dev", "--state-dir", self.state_dir, *flags]
        trust = {"TEMPLATE_OPERATOR_TRUSTED_NAMESPACES": "platform"}
        self._process.start(command, os.environ | trust | variables)
        self._process.wait_until((self.state_dir / "env").exists, timeout=240)
        ports = json.loads((self.state_dir / "ports.json").read_text())
        self.control_plane = ControlPlane(self.state_dir, ports["api"])
        self.temporal = SimpleNamespace(address=f"{HOST}:{ports['temporal']}")

    def stop(self):
        """SIGTERM. Returns the exit status."""
        self._process.stop(grace=90)
        return self._process.exit_code

    def operator_log(self):
        return (self.state_dir / "logs" / "operator.log").read_text()

    def code_folders(self):
        """Where its render processes import from. The operator gives them its own location."""
        return {
            child.environ()["PYTHONPATH"].split(os.pathsep)[0]
            for child in psutil.Process(self._process.pid).children(recursive=True)
            if "rendering.sandbox" in " ".join(child.cmdline())
        }
