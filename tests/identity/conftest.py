import pytest

from tests.identity.support import Author


@pytest.fixture
def author(cluster, namespace, operator, chart_role):
    return Author(cluster, namespace)
