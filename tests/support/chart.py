"""Renders the operator's Helm chart, without a cluster."""

import subprocess
from pathlib import Path

import yaml

from template_operator.tools import program

CHART = Path(__file__).parents[2] / "deploy" / "chart"


def helm_template(*settings, helm="helm3", apis=()):
    command = [program(helm), "template", "ops", CHART, "-n", "tools", "--kube-version=1.34.0"]
    flags = [f"--set={setting}" for setting in ("image.repository=operator", *settings)]
    flags += [f"--api-versions={api}" for api in apis]
    return subprocess.run([*command, *flags], capture_output=True, text=True)


def rendered(kind, *settings, **options):
    result = helm_template(*settings, **options)
    assert result.returncode == 0, result.stderr
    return [obj for obj in yaml.safe_load_all(result.stdout) if obj and obj["kind"] == kind]
