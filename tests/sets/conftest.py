import pytest

from tests.sets.support import Tenants


@pytest.fixture
def tenants(cluster, namespace, operator, chart_role, cli):
    with Tenants(cluster, namespace, cli) as made:
        yield made
