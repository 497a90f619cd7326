import pytest

from tests.support.scenarios import SCENARIOS


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_scenario(scenario, cluster, operator, tmp_path):
    scenario(cluster, tmp_path)
