"""The upgrade of the operator runs no hook and no Job of a chart. The chart's next change does."""

import pytest

from tests.charts.support import Charts, facts, hook, task
from tests.cluster.support import Tenant, Workflows, uid
from tests.support.cluster import Cluster, condition
from tests.support.helm_repositories import HttpRepository
from tests.support.manifests import job, manifest, stream

pytestmark = [pytest.mark.cluster, pytest.mark.release_check, pytest.mark.timeout(600)]

CHART = (
    facts(),
    job("migrate-{{ .Release.Revision }}"),
    "{{ if .Release.IsInstall }}\n" + stream(job("bootstrap")) + "{{ end }}",
    task("hook", "pre-install,pre-upgrade,pre-delete"),
)
# It never ran, so nobody has noticed that it can't.
UNSOUND = hook(manifest("absent.example.com/v1", "Thing", "odd"), "post-install")
SCENES = ("installed", "upgraded", "unsound", "deleted")


def jobs(team):
    return {j["metadata"]["name"]: uid(j) for j in team.cluster.list("Job", team.namespace)}


@pytest.fixture(scope="module")
def before(dev, tmp_path_factory):
    cluster, left = Cluster(dev), {}
    cluster.apply(manifest("v1", "Namespace", "platform"))
    with HttpRepository() as repository:
        for scene in SCENES:
            cluster.apply(manifest("v1", "Namespace", scene))
            team = Tenant(cluster, scene)
            charts = Charts(team, repository, tmp_path_factory.mktemp(scene))
            charts.add(*CHART, *[UNSOUND] * (scene == "unsound"), name=scene)
            charts.publish(name=scene)
            cluster.wait_ready(team.bind())
            app = cluster.wait_ready(team.bind({"tag": "2"} if scene == "upgraded" else None))
            left[scene] = team, app, jobs(team)
        dev.upgrade()
        yield left


@pytest.mark.parametrize("scene", SCENES)
def test_nothing_runs_for_the_upgrade(dev, before, cluster, scene):
    team, app, old_jobs = before[scene]

    settled = Workflows(dev, cluster).settle(app)

    assert (settled["status"]["phase"], jobs(team)) == ("Ready", old_jobs)
    assert condition(settled, "HooksRun")["reason"] == "HooksSkipped"
    if scene == "deleted":  # No Job would end here, so a delete hook would hold this up.
        team.remove(app)
    elif scene != "unsound":
        team.waits(team.bind({"tag": "3"}), "WaitingForHook", "pre-upgrade hook")
