"""The plain ControllerRevisions of version 0.2.0 are replaced, without an edit of the Template."""

import json

import pytest

from tests.cluster.support import uid
from tests.rollouts.support import Fleet
from tests.support.cluster import Cluster
from tests.support.manifests import GROUP, manifest, secret

pytestmark = [pytest.mark.cluster, pytest.mark.release_check, pytest.mark.timeout(600)]

PASSWORD = "plover-Granite-2958"
# The phase in which the release leaves each Template's second revision. `restored` has lost its
# Secrets in the operator's namespace, so the plain copies are all that it has.
SCENES = {"complete": "Complete", "waiting": "WaitingForApproval", "restored": "WaitingForApproval"}


@pytest.fixture(scope="module")
def released_version():
    """The first release had no rollouts."""
    return "0.2.0"


@pytest.fixture(scope="module")
def before(dev):
    cluster = Cluster(dev)
    cluster.apply(manifest("v1", "Namespace", "platform"))
    for scene, phase in SCENES.items():
        cluster.apply(manifest("v1", "Namespace", scene))
        fleet, login = Fleet(cluster, scene, None), secret("login", data={"key": PASSWORD})
        fleet.start("a", more=[login], stages=[{"name": "all", "approval": phase != "Complete"}])
        fleet.edit("v2", login)
        fleet.reaches(phase, revision=2)
        assert [PASSWORD in json.dumps(each) for each in fleet.copies()] == [True, True]

    # A crash could leave a copy that the history does not list.
    stray = Fleet(cluster, "complete", None).copies()[0]
    metadata = {key: stray["metadata"][key] for key in ("namespace", "ownerReferences")}
    cluster.create(stray | {"metadata": metadata | {"name": "complete-0123456789ab"}})
    restored = Fleet(cluster, "restored", None).template
    for record in cluster.list("Secret", "template-operator", f"{GROUP}/revisions={uid(restored)}"):
        cluster.delete(record)
    dev.upgrade()


@pytest.mark.parametrize("scene", SCENES)
def test_the_copies_are_encrypted_and_history_and_undo_still_work(dev, cluster, bare_cli, scene):
    fleet = Fleet(cluster, scene, lambda *arguments: bare_cli(*arguments, env=dev.env))

    cluster.wait_for(lambda: fleet.template["status"]["revisionKey"])

    status = fleet.reaches(SCENES[scene])
    shown = json.dumps(fleet.copies())
    assert PASSWORD not in shown
    assert [each for each in status["history"] if each["digest"][:12] in shown] == []
    assert [each["revision"] for each in fleet.copies()] == [1, 2]
    assert fleet.versions() == ["v2" if scene == "complete" else "v1"]
    changed = fleet.ask("history", "--revision", "2").splitlines()
    assert {"-      version: v1", "+      version: v2"} <= set(changed)

    fleet.ask("undo")

    assert "version: v1" in fleet.template["spec"]["gotemplate"]
    fleet.reaches("Complete")
    assert fleet.versions() == ["v1"]
    assert "Traceback" not in dev.operator_log()
