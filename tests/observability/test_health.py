"""Readiness follows the real connections. Liveness does not, since a restart would mend neither."""

import resource
from urllib.parse import urlsplit

from template_operator.stack.loopback import HOST, answers
from tests.observability.tcp_proxy import TcpProxy
from tests.support.manifests import config_map, instance, template

OK = (200, "ok\n")


def test_readiness_follows_both_connections(stack, cluster, new_operator, namespace, tmp_path):
    api_url = stack.control_plane.url
    with TcpProxy(urlsplit(api_url).port) as api, TcpProxy(stack.temporal.port) as temporal:
        kubeconfig = tmp_path / "kubeconfig"
        direct = stack.operator_kubeconfig.read_text()
        kubeconfig.write_text(direct.replace(api_url, f"https://{HOST}:{api.port}"))
        env = {"TEMPORAL_ADDRESS": f"{HOST}:{temporal.port}"}

        temporal.cut()
        operator = new_operator(kubeconfig=kubeconfig, env=env, wait=False)
        cluster.wait_for(lambda: answers(operator.http_port, "/healthz"))
        assert operator.get("/readyz") == (503, "connecting to Temporal\n")
        [complaint, *_] = cluster.wait_for(lambda: operator.records("can't connect to Temporal"))
        assert complaint["address"] == env["TEMPORAL_ADDRESS"]
        temporal.mend()
        operator.wait_ready()

        for cable, complaint in ((temporal, "Temporal fails: "), (api, "the API server fails: ")):
            cable.cut()
            status, text = operator.get("/readyz")
            assert (status, text[: len(complaint)]) == (503, complaint)
            assert operator.get("/healthz") == OK
            cable.mend()
            cluster.wait_for(lambda: operator.get("/readyz") == OK)

        cluster.apply(template("app", namespace, config_map("settings")))
        cluster.wait_ready(cluster.apply(instance("app", namespace, "app")))
        assert operator.stop() == 0


def test_a_temporal_that_cannot_write_is_not_ready(
    cluster, spare_temporal, new_operator, namespace
):
    operator = new_operator(env={"TEMPORAL_ADDRESS": spare_temporal.address})
    cluster.apply(template("app", namespace, config_map("settings")))
    cluster.wait_ready(cluster.apply(instance("first", namespace, "app")))

    # To SQLite, this limit is a full disk. Reads go on working.
    server, unlimited = spare_temporal.process.pid, resource.RLIM_INFINITY
    resource.prlimit(server, resource.RLIMIT_FSIZE, (1, unlimited))
    second = cluster.apply(instance("second", namespace, "absent"))
    _, text = cluster.wait_for(lambda: (answer := operator.get("/readyz"))[0] == 503 and answer)
    assert text.startswith("Temporal fails: it takes no signals: ")

    resource.prlimit(server, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    cluster.wait_reason(second, "TemplateNotFound", timeout=120)
    assert operator.get("/readyz") == OK
