"""Readiness follows the real connections. Liveness does not, since a restart would mend neither."""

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
