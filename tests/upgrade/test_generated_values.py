"""No password and no Pod template changes with an upgrade, or with ordinary changes after it."""

from contextlib import suppress

import pytest
from temporalio.client import WorkflowQueryFailedError

from tests.cluster.support import Workflows, uid
from tests.support.cluster import Cluster, condition
from tests.support.helm_repositories import HttpRepository, package_chart
from tests.support.manifests import config_map, deployment, instance, manifest, stream, template

pytestmark = [pytest.mark.cluster, pytest.mark.release_check, pytest.mark.timeout(600)]


def login(**values):
    """A Secret. Each value is an expression that gives a quoted string."""
    lines = [f"  {key}: {{{{ {value} }}}}" for key, value in values.items()]
    return "\n".join(
        ["apiVersion: v1", "kind: Secret", "metadata: {name: login}", "stringData:", *lines]
    )


def workload(name, expression):
    """A Deployment whose Pods would be replaced if the expression gave another value."""
    made = deployment(name)
    made["spec"]["template"]["metadata"]["annotations"] = {"mark": "EXPRESSION"}
    return stream(made).replace("EXPRESSION", f"{{{{ {expression} }}}}")


GO_PASSWORD = "{{ $password := randAlphaNum 24 }}\n"
CHECKSUM = workload("checksum", "$password | sha256sum | quote")
# Each scene has a namespace of its name, and is the text of one Template.
PROGRAMS = {
    "go-plain": GO_PASSWORD + stream(login(password="quote $password"), CHECKSUM),
    "go-piped": login(
        lowered="randAlphaNum 24 | lower | quote", hashed="randAlphaNum 24 | sha256sum | quote"
    ),
    "go-certificates": '{{ $ca := genCA "ca" 365 }}'
    '{{ $signed := genSignedCert "web" nil (list "web") 365 $ca }}\n'
    + stream(
        login(ca="quote $ca.Cert", cert="quote $signed.Cert", key="quote $signed.Key"),
        workload("checksum", "$signed.Cert | sha256sum | quote"),
    ),
    "go-time": GO_PASSWORD
    + stream(login(password="quote $password"), workload("dated", "now | toString | quote")),
    "jinja2": "{% set password %}{% for _ in range(24) %}{{ 'abcdefghjkmnp23456789' | random }}"
    "{% endfor %}{% endset %}\n"
    + stream(
        login(password="password | tojson"), workload("checksum", "password | sha256 | tojson")
    ),
}
CHART = {
    "templates/all.yaml": GO_PASSWORD
    + stream(
        login(password="quote $password"),
        CHECKSUM,
        workload("dated", 'now | date "2006-01-02T15:04:05" | quote'),
    )
}
SCENES = [*PROGRAMS, "chart"]


def program_template(scene, *more):
    engine = "jinja2" if scene == "jinja2" else "gotemplate"
    return template("app", scene, **{engine: stream(PROGRAMS[scene], *more)})


def generated(cluster, scene):
    """The Secret's data and each Pod template."""
    secret = cluster.get("Secret", "login", scene)
    found = {"login": (secret["metadata"]["uid"], secret["data"])}
    for each in cluster.list("Deployment", scene):
        metadata, pods = each["metadata"], each["spec"]["template"]
        found[metadata["name"]] = metadata["uid"], pods
    # A Pod template that was changed and changed back has left a ReplicaSet.
    return found | {"replica sets": set(map(uid, cluster.list("ReplicaSet", scene)))}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    with HttpRepository() as running:
        running.add(package_chart(tmp_path_factory.mktemp("chart"), "app", CHART))
        yield running


@pytest.fixture(scope="module")
def before(dev, repository):
    """By scene: what the release has generated."""
    cluster = Cluster(dev)
    made = []
    for scene in SCENES:
        cluster.apply(manifest("v1", "Namespace", scene))
        chart = template("app", scene, helm={"chart": repository.chart("app")})
        cluster.apply(chart if scene == "chart" else program_template(scene))
        made.append(cluster.apply(instance("app", scene, "app")))
    for each in made:
        cluster.wait_ready(each)

    def has_replica_sets(each):
        return each["status"].get("observedGeneration") == each["metadata"]["generation"]

    def read():
        cluster.wait_for(lambda: all(map(has_replica_sets, cluster.list("Deployment"))))
        return {scene: generated(cluster, scene) for scene in SCENES}

    # The first release drew new values in each pass, so they are read once it has stopped.
    return dev.upgrade(read)


@pytest.mark.parametrize("scene", SCENES)
def test_generated_values_stay(dev, released_version, before, cluster, bare_cli, scene):
    app, workflows = instance("app", scene, "app"), Workflows(dev, cluster)

    def after_a_pass():
        live = workflows.settle(cluster.get(app))
        assert condition(live)["reason"] == "Reconciled", condition(live)["message"]
        return generated(cluster, scene)

    def answers():
        with suppress(WorkflowQueryFailedError):
            workflows.wait_idle(cluster.get(app))
            return True

    # Now and then 0.1.0 writes a history that it can't replay itself, which the sweep replaces.
    cluster.wait_for(answers, timeout=150 if released_version == "0.1.0" else 0)
    assert after_a_pass() == before[scene]

    reconciled = bare_cli("reconcile", "app", "-n", scene, "--wait", env=dev.env)
    assert reconciled.code == 0, reconciled.err
    assert generated(cluster, scene) == before[scene]

    cluster.patch(app, {"metadata": {"labels": {"team": "north"}}})
    assert after_a_pass() == before[scene]

    if scene != "chart":
        cluster.apply(program_template(scene, config_map("unrelated")))
        cluster.wait_ready(app)
        assert cluster.find("ConfigMap", "unrelated", scene)
        # An edit of the Template is what moves `now`.
        moved = dict.fromkeys(["dated", "replica sets"] if scene == "go-time" else [])
        assert after_a_pass() | moved == before[scene] | moved
    assert "Traceback" not in dev.operator_log()
