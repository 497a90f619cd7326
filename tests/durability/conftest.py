import pytest

from tests.support.fault_proxy import FaultProxy
from tests.support.temporal_view import TemporalView


@pytest.fixture
def proxy(stack, tmp_path):
    """Ask for it before `new_operator`, so that it outlives the operators behind it."""
    with FaultProxy(stack, tmp_path) as running:
        yield running


@pytest.fixture
def temporal(stack):
    return TemporalView(stack)
