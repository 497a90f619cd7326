import pytest

from tests.cluster.support import Tenant, Workflows


@pytest.fixture(scope="session")
def workflows(stack, cluster):
    return Workflows(stack, cluster)


@pytest.fixture
def team(cluster, namespace, operator):
    """An app team with a namespace of its own, served by the shared operator."""
    return Tenant(cluster, namespace)
