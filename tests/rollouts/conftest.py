import pytest

from tests.rollouts.support import Fleet
from tests.support.receiver import Receiver


@pytest.fixture
def fleet(cluster, namespace, operator, cli):
    return Fleet(cluster, namespace, cli)


@pytest.fixture
def receiver():
    with Receiver() as listening:
        yield listening
