"""How many writes and dry runs each kind of pass sends to the API server.

Reads and Events are left out, as their number depends on when the watches report.
"""

from collections import Counter

from tests.cluster.support import Tenant, checkpoint
from tests.support.manifests import annotated, config_map, deployment, secret

WATCHED = {"objects /v1/ConfigMap", "objects /v1/Secret", "objects apps/v1/Deployment"}
MOST = {
    "create": 9,
    "update": 6,
    "check": 3,
    "drift": 4,
    "prune": 5,
    "waves": 10,
    "fail": 5,
    "delete": 5,
}


def version_of(size, *more):
    return config_map("settings", data={"size": size}), secret("login"), *more


def test_no_pass_sends_more_than_it_needs(cluster, proxy, new_operator, namespace, workflows):
    def count(name, change, has_ended=None):
        calls = []
        proxy.rule = calls.append
        app = change()
        (has_ended or cluster.wait_ready)(app)
        if name != "delete":
            workflows.wait_idle(app)
        proxy.rule = lambda _: None
        uid = app["metadata"]["uid"]
        about_it = (
            each for each in calls if f"/{namespace}/" in each.path or uid in str(each.request.url)
        )
        counted[name] = sum(
            each.method != "GET" and "/events" not in each.path for each in about_it
        )
        return app

    def publish(*documents):
        team.publish(*documents)
        return app

    def drift():
        cluster.patch(team.get("ConfigMap", "settings"), {"data": {"size": "by hand"}})
        team.wait_data("settings", {"size": "large"})
        return app

    new_operator("run", "--sweep-interval", "3600", kubeconfig=proxy.kubeconfig)
    team, counted = Tenant(cluster, namespace), Counter()
    # Each new watch asks for a pass of its own, so an earlier instance starts them all.
    team.remove(team.run(*version_of("small", deployment("web"))))
    cluster.wait_for(lambda: checkpoint(cluster)["positions"].keys() >= WATCHED)
    team.publish(*version_of("small", config_map("extra")))

    app = count("create", team.bind)
    count("update", lambda: publish(*version_of("large", config_map("extra"))))
    count("check", lambda: workflows.settle(app))
    count("drift", drift)
    count("prune", lambda: publish(*version_of("large")))
    count("waves", lambda: publish(*version_of("small", annotated(config_map("late"), wave=1))))
    count(
        "fail",
        lambda: publish("{{ fail `no` }}"),
        lambda app: team.fails(app, "TemplateExecutionFailed"),
    )
    count("delete", lambda: team.remove(app) or app, lambda _: None)

    assert {name: sent for name, sent in counted.items() if not 0 < sent <= MOST[name]} == {}
