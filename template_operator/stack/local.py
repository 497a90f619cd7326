"""Starts a control plane and Temporal on loopback, ready for the operator."""

import json
import os
import shutil
import subprocess
import sysconfig
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from crds.definitions import definitions
from template_operator.errors import CommandError
from template_operator.stack import state
from template_operator.stack.control_plane import ControlPlane
from template_operator.stack.temporal import NAMESPACE as TEMPORAL_NAMESPACE
from template_operator.stack.temporal import TemporalServer
from template_operator.tools import program

OPERATOR_NAMESPACE = "template-operator"
OPERATOR_ACCOUNT = "template-operator"
ADMIN_BINDING = "template-operator-dev"

_SERVERS = ("etcd", "kube-apiserver", "kube-controller-manager")
_CLIENTS = {"kubectl": "kubectl", "helm": "helm3", "temporal": "temporal"}
_SCRIPTS = ("template-operator", "kubectl-template_operator", "kubectl_complete-template_operator")


class LocalStack:
    """This is a context manager. `progress` is told of each step of starting."""

    control_plane: ControlPlane
    temporal: TemporalServer

    def __init__(self, state_dir: Path, progress: Callable[[str], None] = lambda _: None) -> None:
        self.state_dir = Path(state_dir).absolute()
        self.kubeconfig = self.state_dir / "kubeconfig"
        self.operator_kubeconfig = self.state_dir / "operator.kubeconfig"
        self.bin_dir = self.state_dir / "bin"
        self.env_file = self.state_dir / "env"
        self._kubectl_cache = self.state_dir / "kubectl-cache"
        self._progress = progress
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            cleanup.enter_context(state.claim(self.state_dir))
            # Scripts take this file to mean "ready", and a killed `dev` leaves it behind.
            self.env_file.unlink(missing_ok=True)
            self._install_programs()
            self._start(cleanup)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def env(self) -> dict[str, str]:
        """The variables that point an administrator's clients at this stack."""
        return {
            "KUBECONFIG": str(self.kubeconfig),
            "TEMPORAL_ADDRESS": self.temporal.address,
            "TEMPORAL_NAMESPACE": TEMPORAL_NAMESPACE,
            "TEMPLATE_OPERATOR_TEMPORAL_UI_URL": self.temporal.ui_url,
            "PATH": os.pathsep.join([str(self.bin_dir), *os.get_exec_path()]),
        }

    @property
    def operator_env(self) -> dict[str, str]:
        """As `env`, but as the operator's ServiceAccount."""
        return self.env | {"KUBECONFIG": str(self.operator_kubeconfig)}

    def check(self) -> None:
        """Raises, quoting its log, if a server has exited."""
        plane = self.control_plane
        for server in (plane.etcd, plane.api_server, plane.controller_manager):
            server.check()
        self.temporal.process.check()

    def restart_api_server(self) -> None:
        self.control_plane.stop_api_server()
        self.control_plane.start_api_server()

    def restart_temporal(self, wipe: bool = False) -> None:
        self.temporal.stop(grace=0)
        if wipe:
            self.temporal.wipe()
            self.temporal.start(search_attributes=())  # A user's own server would lose these too.
        else:
            self.temporal.start()

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        """Runs kubectl as the administrator, and returns what it printed."""
        result = subprocess.run(
            [self.bin_dir / "kubectl", *arguments],
            env=os.environ | self.env | {"KUBECACHEDIR": str(self._kubectl_cache)},
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode != 0:
            raise CommandError(f"`kubectl {' '.join(arguments)}` failed: {result.stderr.strip()}")
        return result.stdout

    def _install_programs(self) -> None:
        for name in _SERVERS:
            program(name)
        self.bin_dir.mkdir(exist_ok=True)
        for command, name in _CLIENTS.items():
            self._link(command, program(name))
        for name in _SCRIPTS:
            if (script := Path(sysconfig.get_path("scripts")) / name).exists():
                self._link(name, script)

    def _link(self, command: str, target: Path) -> None:
        link = self.bin_dir / command
        if target != link:
            link.unlink(missing_ok=True)
            link.symlink_to(target)

    def _start(self, cleanup: ExitStack) -> None:
        api_port, *temporal_ports = state.ports(self.state_dir, "api", "temporal", "temporal-ui")
        plane = self.control_plane = ControlPlane(self.state_dir, api_port)
        self.temporal = TemporalServer(self.state_dir / "temporal", *temporal_ports)
        cleanup.callback(plane.etcd.stop)
        cleanup.callback(plane.stop_api_server)
        cleanup.callback(plane.controller_manager.stop, grace=0)
        cleanup.callback(self.temporal.stop)
        steps = {
            "Writing credentials": plane.write_credentials,
            "Starting etcd": plane.start_etcd,
            "Starting kube-apiserver": plane.start_api_server,
            "Installing the CRDs and the operator's ServiceAccount": self._prepare_cluster,
            # After the CRDs, or its garbage collector would learn of them only 30 s later.
            "Starting kube-controller-manager": plane.start_controller_manager,
            "Starting Temporal": self.temporal.start,
        }
        for description, step in steps.items():
            self._progress(description)
            step()
        self.check()

    def _prepare_cluster(self) -> None:
        crds = definitions()
        manifest = {"apiVersion": "v1", "kind": "List", "items": [*crds, *_operator_account()]}
        self.kubectl(
            *("apply", "--server-side", "--force-conflicts", "--validate=false", "-f", "-"),
            stdin=json.dumps(manifest),
        )
        names = [crd["metadata"]["name"] for crd in crds]
        self.control_plane.api_server.wait_until(lambda: self._established(names))
        # kubectl has cached the kinds from before the CRDs, and some commands never look again.
        shutil.rmtree(self._kubectl_cache)
        token = self.kubectl(
            "create", "token", OPERATOR_ACCOUNT, "-n", OPERATOR_NAMESPACE, "--duration=8760h"
        )
        self.control_plane.write_kubeconfig(
            self.operator_kubeconfig, {"token": token.strip()}, OPERATOR_NAMESPACE
        )

    def _established(self, crds: list[str]) -> bool:
        """Not `kubectl wait`, which fails on a CRD that has no conditions yet."""
        return all(
            any(
                (condition["type"], condition["status"]) == ("Established", "True")
                for condition in crd["status"].get("conditions") or []
            )
            for crd in json.loads(self.kubectl("get", "crd", *crds, "-o", "json"))["items"]
        )


def _operator_account() -> list[dict[str, Any]]:
    account = {"name": OPERATOR_ACCOUNT, "namespace": OPERATOR_NAMESPACE}
    rbac = "rbac.authorization.k8s.io"
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": OPERATOR_NAMESPACE}},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account},
        {
            "apiVersion": f"{rbac}/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": ADMIN_BINDING},
            "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", **account}],
        },
    ]
