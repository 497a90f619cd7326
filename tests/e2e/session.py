"""Installs the operator on a cluster with real nodes, runs pytest, and removes it again.

The folder has the administrator's `kubeconfig`. The tests' processes find the rest there too.
"""

import base64
import json
import os
import subprocess
import sys
import sysconfig
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import yaml

from template_operator.errors import CommandError
from template_operator.stack.operator import OperatorProcess
from template_operator.tools import program
from tests.support.manifests import GROUP, manifest

FOLDER_VARIABLE = "E2E_FOLDER"
NAMESPACE = "template-operator-e2e"
CHART = Path(__file__).parents[2] / "deploy" / "chart"

_TESTS = Path(__file__).parent
# The tests mostly wait for the kubelet's back-off.
_PROCESSES = "6"
_VERBS = ["get", "list", "watch", "create", "patch", "delete"]
_RULES = [
    {"apiGroups": ["apps"], "resources": ["statefulsets"], "verbs": _VERBS},
    {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": _VERBS},
    {"apiGroups": [""], "resources": ["persistentvolumeclaims"], "verbs": _VERBS},
]


class Attached:
    """Has what the tests' helpers use of a `LocalStack`, for a cluster that runs already."""

    def __init__(self, folder):
        self.state_dir = Path(folder)
        self.kubeconfig = self.state_dir / "kubeconfig"
        self.bin_dir = self.state_dir / "bin"
        path = os.pathsep.join([str(self.bin_dir), *os.get_exec_path()])
        self.env = {"KUBECONFIG": str(self.kubeconfig), "PATH": path}
        self.operator_env = self.env | {"KUBECONFIG": str(self.state_dir / "operator.kubeconfig")}

    @property
    def control_plane(self):
        return SimpleNamespace(**json.loads((self.state_dir / "access.json").read_text()))

    def run(self, command, *arguments, stdin=""):
        env = os.environ | self.env | {"KUBECACHEDIR": str(self.state_dir / "kubectl-cache")}
        line = [self.bin_dir / command, *arguments]
        result = subprocess.run(line, env=env, input=stdin, capture_output=True, text=True)
        if result.returncode != 0:
            raise CommandError(f"`{command} {arguments[0]}` failed: {result.stderr.strip()}")
        return result.stdout


def run_with_local_operator(folder, arguments):
    """The operator is a process here, with an embedded Temporal and the chart's role."""
    with _prepared(folder) as stack, ExitStack() as cleanup:
        rules = f"--set-json=rbac.additionalRules={json.dumps(_RULES)}"
        parts = ("--show-only=templates/crds.yaml", "--show-only=templates/rbac.yaml")
        chart = (NAMESPACE, CHART, "-n", NAMESPACE, "--set=image.repository=unused")
        role = stack.run("helm", "template", *chart, rules, *parts)
        cleanup.enter_context(_applied(stack, role))
        config = yaml.safe_load(stack.kubeconfig.read_text())
        config["users"][0]["user"] = {"token": _token_of(stack, NAMESPACE)}
        config["contexts"][0]["context"]["namespace"] = NAMESPACE
        Path(stack.operator_env["KUBECONFIG"]).write_text(yaml.safe_dump(config))
        operator = OperatorProcess(stack)
        cleanup.callback(operator.stop)
        operator.launch(["run"])
        operator.wait_ready()
        # Their finalizers need the operator, so they go while it still runs.
        ours = f"templateinstances.{GROUP},templates.{GROUP}"
        cleanup.callback(stack.run, "kubectl", "delete", ours, "--all", "-A", "--timeout=3m")
        tests = (_TESTS, f"--ignore={_TESTS / 'test_image.py'}", "--numprocesses", _PROCESSES)
        status = _pytest(folder, *tests, *arguments)
        if status:
            print(operator.process.log_tail(20), flush=True)
        return status


def run_with_image(folder, arguments):
    with _prepared(folder):
        return _pytest(folder, _TESTS / "test_image.py", *arguments)


@contextmanager
def _prepared(folder):
    """Gives the tests' own client a token, since a kubeconfig may have any kind of credentials."""
    stack = Attached(folder)
    stack.bin_dir.mkdir()
    ours = Path(sysconfig.get_path("scripts"), "template-operator")
    for name, target in {
        "kubectl": program("kubectl"),
        "helm": program("helm3"),
        ours.name: ours,
    }.items():
        (stack.bin_dir / name).symlink_to(target)
    if GROUP in stack.run("kubectl", "get", "crd", "-o", "name"):
        raise CommandError(f"the cluster has the CRDs of {GROUP} already; use a throwaway cluster")
    rbac, account = "rbac.authorization.k8s.io", {"name": "tests", "namespace": NAMESPACE}
    binding = {
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", **account}],
    }
    objects = [
        manifest("v1", "Namespace", NAMESPACE),
        manifest("v1", "ServiceAccount", **account),
        manifest(f"{rbac}/v1", "ClusterRoleBinding", f"{NAMESPACE}-tests", **binding),
    ]
    with _applied(stack, yaml.safe_dump_all(objects)):
        server = yaml.safe_load(stack.kubeconfig.read_text())["clusters"][0]["cluster"]
        authority = folder / "authority.crt"
        authority.write_bytes(base64.b64decode(server["certificate-authority-data"]))
        access = {"url": server["server"], "certificate": str(authority)}
        access["admin_token"] = _token_of(stack, "tests")
        (folder / "access.json").write_text(json.dumps(access))
        yield stack


@contextmanager
def _applied(stack, manifests):
    try:
        stack.run("kubectl", "apply", "--server-side", "-f", "-", stdin=manifests)
        yield
    finally:
        stack.run(
            "kubectl", "delete", "--ignore-not-found", "--wait=false", "-f", "-", stdin=manifests
        )


def _token_of(stack, account):
    return stack.run(
        "kubectl", "create", "token", account, "-n", NAMESPACE, "--duration=2h"
    ).strip()


def _pytest(folder, *arguments):
    command = [sys.executable, "-m", "pytest", *arguments]
    return subprocess.call(command, env=os.environ | {FOLDER_VARIABLE: str(folder)})
