"""A planted secret is searched for wherever the operator writes, after each way a pass can end."""

import base64
import json

from tests.cluster.support import Tenant, field_ref, key_ref, output
from tests.support.cluster import condition
from tests.support.helm_repositories import HttpRepository, login_secret, package_chart
from tests.support.manifests import config_map, deployment, secret, service, stream

PLANTED = 'Zq7"wombat\\Lantern<91>Quartz'
GENERATED = "Vx4-otter-Meadow-58-Basalt"
PASSWORD = "Kp2-heron-Copper-37-Willow"
PARAMETER = "{{ .parameters.p | quote }}"


def traces_of(value):
    """Its words, and the middle of its base64 at each offset."""
    encoded = [base64.b64encode(b"x" * i + value.encode()).decode()[8:20] for i in range(3)]
    words = [word for word in ("wombat", "Lantern", "otter", "Meadow", "heron") if word in value]
    return [*words, *encoded, value.encode().hex()[:16], " ".join(map(str, value.encode()[:5]))]


def with_parameter(obj):
    return stream(obj).replace("PARAMETER", PARAMETER)


def test_no_secret_reaches_history_logs_events_status_or_metrics(
    cluster, new_namespace, namespace, new_operator, workflows, webhook, tmp_path
):
    operator = new_operator("run", "--log-level=debug")
    stored = with_parameter(secret("copy", data={"key": "PARAMETER", "other": GENERATED}))
    by_name = [output("o", "v1", "ConfigMap", {"f": "{.a}"}, "{.parameters.p}")]
    immutable = deployment("web")
    immutable["spec"]["selector"]["matchLabels"]["app"] = "PARAMETER"
    failing_chart = package_chart(tmp_path, "app", {"templates/a.yaml": "{{ fail .Values.p }}"})
    teams, subjects, seen = [], [], []

    def ends(reason, *documents, team=None, source=None, declared=None, **spec):
        team = team or Tenant(cluster, new_namespace())
        cluster.apply(secret("source", team.namespace, {"key": PLANTED}))
        parameters = [
            {"name": "p", "exposeInStatus": True, **(declared or {})},
            {"name": "literal"},
        ]
        published = team.publish(*documents, parameters=parameters, **spec)
        source = source or key_ref("p", "Secret", "source")
        app = team.bind({"literal": "a-plain-value"}, parameters=[source])
        teams.append(team)
        subjects.extend([published, app])
        seen.append(cluster.wait_reason(app, reason))
        return seen[-1]

    ends("Reconciled", stored, outputs=by_name)
    ends("Reconciled", stored, source=field_ref("p", "v1", "Secret", ".data.key", name="source"))
    ends("InvalidParameter", stored, declared={"type": "number"})
    ends("InvalidParameter", stored, declared={"enum": ["a"], "pattern": "^a$"})
    ends("TemplateExecutionFailed", "{{ fail .parameters.p }}")
    ends("TemplateExecutionFailed", "{{ .parameters.p | b64enc | fail }}")
    ends("TemplateExecutionFailed", "{{ .parameters.p | mustFromJson }}")
    ends("TemplateExecutionFailed", "a: *{{ .parameters.p }}")
    ends("TemplateExecutionFailed", jinja2="{{ parameters[parameters.p] }}")
    ends("ApplyFailed", with_parameter(config_map("a", data={"key": ["PARAMETER"]})))
    ends("ApplyFailed", with_parameter(config_map("a", data={"PARAMETER": "x"})))
    ends("TemplateExecutionFailed", with_parameter(config_map("a") | {"kind": "PARAMETER"}))
    ends("ApplyFailed", with_parameter(service("a", ports=[{"port": "PARAMETER"}])))
    useful = ends("ApplyFailed", with_parameter(immutable))
    assert (
        "Deployment" in condition(useful)["message"]
        and "spec.selector" in condition(useful)["message"]
    )

    with HttpRepository(login=("user", PASSWORD)) as repository:
        repository.add(failing_chart)
        cluster.apply(login_secret(namespace, "platform", ("user", PASSWORD)))
        for version in ("1.0.0", "9.9.9"):
            chart = repository.chart("app", version, secret=namespace)
            ends(
                "TemplateExecutionFailed",
                helm={"chart": chart, "valuesTemplate": f"p: {PARAMETER}"},
            )

    guarded = Tenant(cluster, namespace)
    quoting = f"no: {json.dumps(PLANTED)} {base64.b64encode(GENERATED.encode()).decode()}"
    webhook.reject_writes("copy", message=quoting)
    app = ends("ApplyFailed", stored, team=guarded)
    webhook.reject_deletes(message=quoting)
    cluster.wait_ready(app)
    unlimited = {"mode": "revert", "pruneLimit": "100%"}
    ends("DisposalFailed", "# nothing", team=guarded, mode=None, sync=unlimited)
    cluster.delete(app)
    seen.append(cluster.wait_reason(app, "DeletionBlocked"))
    workflows.wait_idle(app)

    # A history's payloads are plain bytes in its wire form.
    histories = b"".join(e.SerializeToString() for each in subjects for e in workflows.events(each))
    places = {
        "histories": histories.decode(errors="replace"),
        "logs": operator.logs(),
        "metrics": operator.get("/metrics")[1],
        "statuses": json.dumps(
            [each.get("status") for each in [*seen, *map(cluster.get, subjects)]]
        ),
        "events": json.dumps(
            [cluster.list("Event", t) for t in {"platform", *(t.namespace for t in teams)}]
        ),
    }
    assert all(
        "DeletionBlocked" in places[name] for name in ("logs", "metrics", "statuses", "events")
    )
    assert "guard.example.com" in places["histories"]
    assert "a-plain-value" not in places["histories"]
    traces = [trace for value in (PLANTED, GENERATED, PASSWORD) for trace in traces_of(value)]
    assert [
        (name, t) for name, text in places.items() for t in traces if t.lower() in text.lower()
    ] == []
    webhook.allow()


def test_a_literal_that_becomes_secret_data_is_not_recorded(team):
    made = secret(
        "{{ .parameters.user }}-login",
        data={"user": "{{ .parameters.user }}", "key": "{{ .parameters.key }}"},
    )
    parameters = [{"name": name, "exposeInStatus": True} for name in ("user", "key")]
    app = team.run(made, parameters=parameters, values={"user": "shop", "key": GENERATED})
    assert app["status"]["resolvedParameters"] == [
        {"name": "user", "value": "shop"},
        {"name": "key"},
    ]
