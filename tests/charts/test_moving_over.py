"""The steps of the docs for moving a Helm release over, run as they stand."""

import os
import re
import subprocess
import textwrap
from pathlib import Path

import pytest
import yaml

from tests.charts.support import facts, task
from tests.cluster.support import uid
from tests.support.manifests import deployment, instance, template

pytestmark = pytest.mark.usefixtures("nodes")

PAGE = Path(__file__).parents[2] / "docs" / "charts.md"


def test_a_release_moves_over_without_a_loss_or_an_install_hook(
    stack, team, charts, cluster, tmp_path
):
    def shell(script):
        variables = {"NAMESPACE": team.namespace, "RELEASE": "app", "HOME": str(tmp_path)}
        return subprocess.run(
            ["bash", "-ec", script],
            cwd=tmp_path,
            env=os.environ | stack.env | variables,
            capture_output=True,
            text=True,
        )

    web = deployment("web")
    web["spec"]["template"]["spec"]["containers"][0]["env"] = [
        {"name": "OLD", "value": "{{ .Values.tag }}x"}
    ]
    migrate = task("migrate", "pre-install,pre-upgrade")
    archive = charts.add(facts(), web, migrate)
    charts.add(facts(), deployment("web"), migrate, version="2.0.0")
    assert shell(f'helm install app {archive} -n "$NAMESPACE" --set-string tag=1').returncode == 0
    before = [
        team.get(*each)
        for each in (("Deployment", "web"), ("ConfigMap", "facts"), ("Job", "migrate"))
    ]
    app = instance("app", team.namespace, "app")
    (tmp_path / "app.yaml").write_text(
        yaml.safe_dump_all([template("app", team.namespace, **charts.spec(hooks="Run")), app])
    )

    steps = re.findall(
        r"```sh\n(.*?)```",
        PAGE.read_text().partition("## Moving a Helm release over")[2].partition("\n## ")[0],
        re.DOTALL,
    )
    preview, *rest = map(shell, map(textwrap.dedent, steps))

    assert (preview.returncode, "2 to change" in preview.stdout, "hooks" in preview.stdout) == (
        1,
        True,
        False,
    )
    assert [(each.returncode, each.stderr) for each in rest] == [(0, "")] * 3
    assert shell('helm uninstall app -n "$NAMESPACE"').returncode != 0
    assert [uid(cluster.get(each)) for each in before] == list(map(uid, before))

    cluster.apply(template("app", team.namespace, **charts.spec("2.0.0", hooks="Run")))
    cluster.wait_ready(app)
    assert "env" not in team.get("Deployment", "web")["spec"]["template"]["spec"]["containers"][0]
    assert uid(team.get("Job", "migrate")) != uid(before[2])
