import pytest

from tests.charts.support import Charts
from tests.generated.support import Login
from tests.support.helm_repositories import HttpRepository


@pytest.fixture
def login(team, workflows, cli):
    return Login(team, workflows, cli)


@pytest.fixture
def charts(team, tmp_path):
    with HttpRepository() as repository:
        yield Charts(team, repository, tmp_path)
