"""Other tests prove nothing unless the webhook really stands in the API server's way."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cluster import ApiError
from tests.support.manifests import config_map
from tests.support.webhook import MESSAGE


def test_it_rejects_the_named_deletes_until_told_to_allow(cluster, namespace, webhook):
    kept, other = (cluster.apply(config_map(name, namespace)) for name in ("kept", "other"))
    webhook.reject_deletes("kept")
    cluster.delete(other)
    with pytest.raises(ApiError, match=MESSAGE):
        cluster.delete(kept)
    webhook.allow()
    cluster.delete(kept)
    assert cluster.list("ConfigMap", namespace) == []


def test_it_rejects_writes_in_its_namespace_only(cluster, namespace, new_namespace, webhook):
    webhook.reject_writes()
    with pytest.raises(ApiError, match=MESSAGE):
        cluster.apply(config_map("app", namespace))
    assert cluster.apply(config_map("app", new_namespace()))["metadata"]["uid"]


def test_it_goes_down_and_comes_back(cluster, namespace, webhook):
    webhook.go_down()
    with pytest.raises(ApiError, match="connection refused"):
        cluster.apply(config_map("app", namespace))
    webhook.allow()
    assert cluster.apply(config_map("app", namespace))["metadata"]["uid"]


def test_it_holds_a_write_until_released(cluster, namespace, webhook):
    webhook.hang("held")
    with ThreadPoolExecutor() as pool:
        write = pool.submit(cluster.create, config_map("held", namespace))
        cluster.wait_for(lambda: any(seen["name"] == "held" for seen in webhook.requests))
        assert cluster.find("ConfigMap", "held", namespace) is None
        webhook.allow()
        assert write.result()["metadata"]["name"] == "held"
