"""A cluster of its own for each module, on which the chart is the only installation."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

from template_operator.stack.local import LocalStack
from template_operator.tools import program
from tests.support.cluster import Cluster
from tests.support.manifests import manifest

CHART = Path(__file__).parents[2] / "deploy" / "chart"


class Release:
    namespace = "operators"

    def __init__(self, stack, cluster):
        self.values = {"image": {"repository": "template-operator"}}
        self._stack = stack
        self._cluster = cluster

    def install(self, **values):
        """Installs or upgrades, keeping earlier values."""
        self.values |= values
        stdin = yaml.safe_dump(self.values)
        self._helm("upgrade", "--install", "template-operator", CHART, "-f", "-", stdin=stdin)

    def uninstall(self):
        self._helm("uninstall", "template-operator")

    def pod(self, component):
        """One that the real controllers made, and admission let in."""
        labels = f"app.kubernetes.io/component={component}"
        return self._cluster.wait_for(lambda: self._cluster.list("Pod", self.namespace, labels)[0])

    def _helm(self, *arguments, stdin=""):
        result = subprocess.run(
            [program("helm3"), *arguments, "--namespace", self.namespace],
            env=os.environ
            | self._stack.env
            | {"KUBECACHEDIR": str(self._stack.state_dir / "kubectl-cache")},
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with LocalStack(tmp_path_factory.mktemp("chart")) as running:
        running.kubectl("delete", "crd", "--all")
        running.kubectl("delete", "clusterrolebinding", "template-operator-dev")
        yield running


@pytest.fixture(scope="module")
def cluster(stack):
    admin = Cluster(stack)
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    admin.apply(manifest("v1", "Namespace", Release.namespace, labels=restricted))
    admin.apply(manifest("v1", "Namespace", "provider"))
    return admin


@pytest.fixture(scope="module")
def release(stack, cluster):
    return Release(stack, cluster)
