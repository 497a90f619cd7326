import pytest

from template_operator.stack.temporal import TemporalServer
from tests.histories.temporal import Temporal


@pytest.fixture
def temporal(stack):
    return Temporal(stack.temporal.address)


@pytest.fixture
def spare_temporal(tmp_path):
    """A server that a test may spoil. Ask for it before `new_operator`, which then stops first."""
    server = TemporalServer(tmp_path / "temporal")
    server.start()
    yield server
    server.stop(grace=0)
