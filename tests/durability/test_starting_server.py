"""A starting API server refuses what it will allow a moment later. That is an outage."""

import pytest

from crds.refs import ObjectRef
from kube.client import connect
from kube.errors import Forbidden, Unavailable

HOME = ObjectRef("v1", "Namespace", "", "default")


@pytest.fixture
async def kube(proxy):
    async with connect(str(proxy.kubeconfig)) as client:
        await client.get(HOME)
        yield client


async def test_a_refusal_by_a_server_that_is_not_ready_is_an_outage(proxy, kube):
    proxy.rule = lambda call: proxy.forbid
    with pytest.raises(Unavailable, match="not ready"):
        await kube.get(HOME)


async def test_a_refusal_just_before_the_server_is_ready_does_not_count(proxy, kube):
    refusals = [proxy.forbid]
    proxy.rule = lambda call: refusals.pop() if refusals else None
    assert (await kube.get(HOME))["metadata"]["name"] == HOME.name


async def test_a_refusal_by_a_ready_server_stands(proxy, kube):
    proxy.rule = lambda call: None if call.path == "/readyz" else proxy.forbid
    with pytest.raises(Forbidden):
        await kube.get(HOME)
