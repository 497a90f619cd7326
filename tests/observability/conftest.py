import pytest

from tests.histories.temporal import Temporal


@pytest.fixture
def temporal(stack):
    return Temporal(stack.temporal.address)
