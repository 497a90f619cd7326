"""`template-operator import helm`, on releases that Helm has installed."""

import os
import subprocess

import pytest
import yaml

from tests.charts.support import facts
from tests.cluster.support import uid
from tests.support.manifests import config_map, secret

TRICKY = '{{ .Release.Name }} "quoted": no'
SETTINGS = config_map("settings", data={"text": "{{ tpl .Values.text . }}", "n": "{{ .Values.n }}"})
LOGIN = secret("login") | {"stringData": {"password": "{{ randAlphaNum 20 }}"}}


@pytest.fixture
def helm(stack, team, tmp_path):
    def run(*arguments):
        command = ["helm", *map(str, arguments), "-n", team.namespace]
        env = os.environ | stack.env | {"HOME": str(tmp_path)}
        return subprocess.run(command, env=env, capture_output=True, text=True)

    return run


@pytest.fixture
def importing(cli, team, charts, helm, tmp_path):
    """The command, for a release `app` with two revisions."""
    archive = charts.add(facts(), SETTINGS, LOGIN)
    (tmp_path / "values.yaml").write_text(
        yaml.safe_dump({"text": TRICKY, "n": 12345678, "tag": "1.10"})
    )
    for verb in ("install", "upgrade"):
        assert helm(verb, "app", archive, "-f", tmp_path / "values.yaml").returncode == 0
    url = charts.spec()["helm"]["chart"]["repository"]["url"]
    return lambda *flags: cli("import", "helm", "app", "-n", team.namespace, "--repo", url, *flags)


def objects(team):
    found = (
        team.get("ConfigMap", "facts"),
        team.get("ConfigMap", "settings"),
        team.get("Secret", "login"),
    )
    return [(uid(each), each["data"]) for each in found]


def test_a_release_moves_over_and_nothing_changes(importing, team, helm):
    before, printed = objects(team), importing()
    assert [each["kind"] for each in yaml.safe_load_all(printed.out)] == [
        "Template",
        "TemplateInstance",
    ]
    assert team.find("Template", "app") is None

    moved = importing("--apply")

    assert (moved.code, moved.err) == (0, ""), moved.out
    assert moved.out.endswith("templateinstance/app is Ready\n2 records of Helm deleted\n")
    assert helm("uninstall", "app").returncode != 0
    assert objects(team) == before
    assert "Helm has no record" in importing().err


def test_it_stops_before_a_change_until_that_is_accepted(importing, team, cluster, helm):
    cluster.patch(team.get("ConfigMap", "settings"), {"data": {"text": "by hand"}})

    refused = importing("--apply")

    assert refused.code == 1 and "+  text: " in refused.out and "--accept-changes" in refused.err
    assert team.find("Template", "app") is None and helm("status", "app").returncode == 0
    assert importing("--apply", "--accept-changes").code == 0
    assert team.data("settings")["text"] == 'app "quoted": no'


def test_helms_records_stay_until_the_instance_is_ready(importing, operator, helm):
    with operator.paused():
        late = importing("--apply", "--timeout", "1s")

    assert late.code == 1 and "Helm's records stay" in late.err
    assert helm("status", "app").returncode == 0
    assert importing("--apply").code == 0
