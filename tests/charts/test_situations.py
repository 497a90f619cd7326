"""Situations from the reports of charts' users, each with real Helm as the yardstick."""

import textwrap

import pytest

from tests.charts.comparison import RELEASE, Comparison, Step
from tests.charts.support import facts, finish, hook, task
from tests.cluster.support import open_to_tenants, uid, widget, widget_definition, widgets
from tests.rollouts.support import Fleet
from tests.support.cluster import condition
from tests.support.manifests import (
    EVERYWHERE,
    GROUP,
    config_map,
    deployment,
    instance,
    job,
    stream,
    template,
)

pytestmark = pytest.mark.usefixtures("nodes")

KINDS = ("ConfigMap", "Job", "Deployment", "CustomResourceDefinition")
BY_REVISION = job("migrate-{{ .Release.Revision }}", "migrate:{{ .Values.tag }}")
INSTALL_ONLY = "{{ if .Release.IsInstall }}\n" + stream(job("bootstrap")) + "{{ end }}"


@pytest.fixture
def step(charts, repository):
    """Publishes the next version of the chart."""
    numbers = iter(range(1, 10))

    def make(*documents, files=None, meanwhile=None):
        version = f"{(number := next(numbers))}.0.0"
        archive = charts.add(*documents, version=version, files=files)
        return Step(archive, repository.chart("app", version), {"tag": f"v{number}"}, meanwhile)

    return make


@pytest.fixture
def comparison(stack, cluster, namespace):
    return lambda version="v3": Comparison(stack, cluster, namespace, version, ("Job",), KINDS)


def assert_same(theirs, ours):
    """Leaves the removal out, at which Helm leaves hooks behind and we don't."""
    assert (theirs.failure, ours.failure) == ("", "")
    assert (ours.objects[:-1], ours.seen) == (theirs.objects[:-1], theirs.seen)
    assert ours.hooks[:-1] == theirs.hooks[:-1]


def with_selector(part):
    web = deployment("web")
    web["spec"]["selector"]["matchLabels"] = labels = {"app": "web", "part": part}
    web["spec"]["template"]["metadata"]["labels"] = dict(labels)
    return web


def test_an_app_that_a_hook_has_stopped_stays_down_until_it_has_ended(
    team, cluster, workflows, step, comparison
):
    def migrate(is_ours):
        cluster.wait_exists("Job", "migrate", team.namespace)
        if app := is_ours and team.waits(team.get("TemplateInstance", RELEASE), "WaitingForHook"):
            workflows.wait_idle(app)
            repairs = workflows.steps(app).count("repair")
        cluster.patch(team.get("Deployment", "web"), {"spec": {"replicas": 0}})
        cluster.wait_for(lambda: not app or workflows.steps(app).count("repair") > repairs)
        replicas = team.get("Deployment", "web")["spec"]["replicas"]
        finish(team, "migrate")
        return replicas

    chart = deployment("web", replicas=1, image="web:{{ .Values.tag }}")
    chart = chart, task("migrate", "pre-upgrade", image="slow")

    theirs, ours = comparison().both([step(*chart), step(*chart, meanwhile=migrate)])

    assert_same(theirs, ours)
    assert (ours.seen, ours.objects[1]["Deployment", "web"]["spec"]["replicas"]) == ([0], 1)


def test_a_hook_may_make_the_upgrade_valid(team, cluster, step, comparison):
    def make_way(_):
        cluster.wait_exists("Job", "make-way", team.namespace)
        team.remove(team.get("Deployment", "web"))
        finish(team, "make-way")

    second = with_selector("new"), task("make-way", "pre-upgrade", image="slow")

    assert_same(*comparison().both([step(with_selector("old")), step(*second, meanwhile=make_way)]))


def test_diff_and_preflight_say_that_they_cannot_tell(team, cluster, charts, cli, diff):
    fleet = Fleet(cluster, team.namespace, cli)
    fleet.rollout = {"stages": [{"name": "all", "approval": True}]}
    charts.add(with_selector("old"))
    charts.add(with_selector("new"), task("make-way", "pre-upgrade"), version="2.0.0")
    invalid = deployment("web", replicas=-1)
    charts.add(invalid, task("make-way", "pre-upgrade"), version="3.0.0")
    fleet.edit(None, **charts.spec())
    fleet.add("a")
    fleet.wait_applied("a", 1)
    proposed = template(
        team.namespace, "platform", targetNamespaces=EVERYWHERE, **charts.spec("2.0.0")
    )

    said = diff(proposed)
    fleet.edit(None, **charts.spec("2.0.0"))

    assert (said.code, "validated only once the hooks have run" in said.out) == (1, True)
    assert fleet.reaches("WaitingForApproval")["preflight"]["unchecked"] == 1
    assert "can't tell for 1" in fleet.ask("status")
    fleet.edit(None, **charts.spec("3.0.0"))  # No hook can mend this one.
    fleet.reaches("Rejected", "spec.replicas")


@pytest.mark.parametrize("events", ["post-install,post-upgrade", "post-install"])
def test_a_hook_takes_the_place_of_a_placeholder(step, comparison, events):
    real = hook(config_map("gate", data={"mode": "enforcing {{ .Values.tag }}"}), events)
    chart = config_map("gate", data={"mode": "open"}), real, task("then", events, weight=1)

    theirs, ours = comparison().both([step(*chart), step(*chart)])

    modes = [[each["ConfigMap", "gate"]["data"] for each in o.objects[:2]] for o in (theirs, ours)]
    assert (ours.failure, modes[1], modes[0][0]) == ("", modes[0], {"mode": "enforcing v1"})


@pytest.mark.parametrize(("version", "hooks"), [("v3", "Skip"), ("v4", "Run")])
def test_the_release_is_counted_as_under_helm(step, comparison, version, hooks):
    told = {"of": "{{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }}"}
    files = {
        "charts/sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}",
        "charts/sub/templates/deep/er/told.yaml": stream(config_map("sub", data=told)),
    }
    steps = [
        step(config_map("top", data=told), BY_REVISION, INSTALL_ONLY, files=files) for _ in "123"
    ]

    theirs, ours = comparison(version).both(steps, *["--no-hooks"] * (hooks == "Skip"), hooks=hooks)

    assert_same(theirs, ours)
    assert ours.objects[2]["ConfigMap", "sub"]["data"] == {"of": "3 false true"}


def test_an_adopted_release_goes_on_from_helms_count(team, cluster, charts, step, comparison):
    steps = [step(facts(), BY_REVISION, INSTALL_ONLY, task("hook", "pre-install")) for _ in "123"]
    for each in steps[:2]:
        upgrade = "upgrade", "--install", "app", each.archive, "--set-string=tag=1"
        assert comparison().helm(*upgrade) == ""
    jobs = {each["metadata"]["name"]: uid(each) for each in cluster.list("Job", team.namespace)}
    invitation = {f"{GROUP}/instance-ref": f"{team.namespace}/app"}
    for each in (team.get("ConfigMap", "facts"), team.get("Job", "migrate-2")):
        cluster.patch(each, {"metadata": {"annotations": invitation}})

    charts.publish("2.0.0")
    app = cluster.wait_ready(team.bind())

    assert {j["metadata"]["name"]: uid(j) for j in cluster.list("Job", team.namespace)} == jobs
    assert team.data("facts")["install"] == "is false"
    charts.publish("3.0.0")
    cluster.wait_ready(app)
    assert (bool(team.find("Job", "migrate-3")), team.find("Job", "bootstrap")) == (True, None)


def test_a_crd_that_moves_to_the_templates_is_updated_and_stays_shared(
    team, cluster, charts, step, comparison
):
    """Helm refuses that upgrade, unless it is told to take the CRD over."""
    old, own = widget_definition(team.namespace), facts("{{ .Release.Name }}")
    new = widget_definition(team.namespace, versions=("v1", "v2"))
    steps = [step(own, files={"crds/widgets.yaml": stream(old)}), step(own, new)]

    theirs, ours = comparison().both(steps, "--take-ownership")

    assert_same(theirs, ours)
    charts.publish()
    first = cluster.wait_ready(team.bind(name="first"))
    charts.publish("2.0.0")
    later = cluster.wait_ready(team.bind(name="later"))
    for app in (cluster.wait_ready(first), later):
        team.remove(app)
    assert len(cluster.get(new)["spec"]["versions"]) == 2
    team.remove(new)


def test_other_kinds_in_the_crds_folder_are_shared_too(team, cluster, charts, step, comparison):
    files = {"crds/bundle.yaml": stream(config_map("shared"))}
    only = step(facts("{{ .Release.Name }}"), files=files)
    assert comparison().helm("install", "other", only.archive) == ""
    team.remove(team.get("ConfigMap", "shared"))

    theirs, ours = comparison().both([only])

    assert (ours.failure, ours.objects) == ("", theirs.objects)
    charts.publish()
    for app in [cluster.wait_ready(team.bind(name=name)) for name in "ab"]:
        team.remove(app)
    assert team.find("ConfigMap", "shared")


def test_marks_that_are_copied_from_a_shared_object_or_a_hook_mean_nothing(team, cluster, charts):
    copies = {mark: config_map(mark) for mark in ("chart", "hook-run")}
    for mark, copy in copies.items():
        copy["metadata"]["annotations"] = {f"{GROUP}/{mark}": "other"}
    charts.add(facts(), *copies.values())
    charts.publish()

    app = cluster.wait_ready(team.bind())
    made = [name for name in copies if team.find("ConfigMap", name)]
    team.remove(app)

    assert (made, [name for name in copies if team.find("ConfigMap", name)]) == ([*copies], [])


def test_an_owned_object_that_moves_into_the_crds_folder_is_not_pruned(team, cluster, charts):
    charts.add(facts(), config_map("moving"))
    charts.add(facts(), version="2.0.0", files={"crds/a.yaml": stream(config_map("moving"))})
    charts.publish()
    app, before = cluster.wait_ready(team.bind()), team.get("ConfigMap", "moving")

    charts.publish("2.0.0")
    team.remove(cluster.wait_ready(app))

    assert uid(team.get("ConfigMap", "moving")) == uid(before)


def test_a_chart_recognises_its_own_objects_by_helms_marks(step, comparison):
    """It renders the object unless another release has it, as charts do with an IngressClass."""
    owner = 'dig "metadata" "annotations" "meta.helm.sh/release-name" .Release.Name $found'
    manager = 'dig "metadata" "labels" "app.kubernetes.io/managed-by" "Helm" $found'
    home = 'dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $found'
    guard = f"""
        {{{{ $found := lookup "v1" "ConfigMap" .Release.Namespace "class" }}}}
        {{{{ if or (not $found) (eq ({home}) .Release.Namespace) }}}}
    """
    told = {"tag": "{{ .Values.tag }}", "owner": f"{{{{ {owner} }}}} by {{{{ {manager} }}}}"}
    chart = textwrap.dedent(guard) + stream(config_map("class", data=told)) + "{{ end }}"

    theirs, ours = comparison().both([step(facts(), chart), step(facts(), chart)])

    assert_same(theirs, ours)
    assert ours.objects[1]["ConfigMap", "class"]["data"] == {
        "tag": "v2",
        "owner": "release by Helm",
    }


@pytest.mark.early
def test_a_chart_notices_an_api_that_it_asks_for(team, cluster, charts, workflows, comparison):
    def asking(group):
        return f'{{{{ if .Capabilities.APIVersions.Has "{group}.example.com/v1" }}}}\n'

    own = facts("{{ .Release.Name }}")
    archive = charts.add(own, asking(team.namespace) + stream(widget(team.namespace)) + "{{ end }}")
    charts.add(own, asking("other") + "{{ end }}", name="other")
    insists = asking(team.namespace) + '{{ else }}{{ fail "no API" }}{{ end }}'
    charts.add(own, insists, name="insists")
    made = {}
    for name in ("app", "other", "insists"):
        cluster.apply(template(name, team.namespace, **charts.spec(name=name)))
        made[name] = cluster.apply(instance(name, team.namespace, name))
    team.fails(made["insists"], "TemplateExecutionFailed")
    for name in ("app", "other"):
        workflows.wait_idle(cluster.wait_ready(made[name]))
    passes = workflows.steps(made["other"]).count("render")

    open_to_tenants(cluster, f"{team.namespace}.example.com")
    with widgets(cluster, team.namespace):
        ours = cluster.wait_until(widget(team.namespace), bool, timeout=60)

        cluster.wait_ready(made["insists"], timeout=60)
        assert workflows.steps(made["other"]).count("render") == passes
        team.remove(made["app"])
        assert comparison().helm("install", "app", archive) == ""
        assert cluster.get(ours)["kind"] == "Widget"


def test_stray_fields_are_left_out_under_helm_3_with_a_warning(
    team, cluster, charts, step, comparison
):
    web = deployment("web")
    pod = web["spec"]["template"]["spec"]
    pod["imagePullPolicy"], pod["containers"][0]["example.com/note"] = "Always", {"a": "b"}
    only = step(web, task("migrate", "pre-install") | {"data": "stray"})

    assert_same(*comparison().both([only]))

    assert "migrate (data)" in " ".join(each["message"] for each in team.events("UnknownFields"))
    charts.publish()
    app = cluster.wait_ready(team.bind())
    assert "spec.template.spec.imagePullPolicy" in team.fails(app, "UnknownFields", "FieldsKnown")
    assert {each["type"] for each in team.events("UnknownFields")} == {"Warning"}
    cluster.delete(team.get("Deployment", "web"))
    cluster.wait_exists("Deployment", "web", team.namespace)
    assert condition(cluster.wait_ready(app))["status"] == "True"


@pytest.mark.parametrize("brought_by", ["a hook", "the crds folder"])
def test_a_field_that_the_upgrade_adds_to_a_crd_is_no_stray_field(
    team, cluster, charts, brought_by
):
    for version, fields in (("1.0.0", ["old"]), ("2.0.0", ["old", "new"])):
        spec = {"type": "object", "properties": {field: {"type": "string"} for field in fields}}
        schema = {"type": "object", "properties": {"spec": spec}}
        definition = widget_definition(team.namespace, schema=schema)
        made = widget(team.namespace, spec=dict.fromkeys(fields, "set"))
        if brought_by == "a hook" and version == "2.0.0":
            charts.add(hook(definition, "pre-upgrade"), made, version=version)
        elif brought_by == "a hook":
            charts.add(definition, made, version=version)
        else:
            charts.add(made, version=version, files={"crds/a.yaml": stream(definition)})
    charts.publish()
    app = cluster.wait_ready(team.bind())

    charts.publish("2.0.0")

    cluster.wait_ready(app)
    assert (cluster.get(made)["spec"], team.events("UnknownFields")) == (made["spec"], [])
    team.remove(app)
    team.remove(definition)


def test_stray_fields_are_refused_under_helm_4(step, comparison):
    theirs, ours = comparison("v4").both([step(config_map("settings", typo=True))])

    assert ("typo" in theirs.failure, "typo" in ours.failure) == (True, True)
