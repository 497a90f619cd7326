"""Random charts and upgrades leave the same objects as under Helm, and run the same hooks."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.charts import generator
from tests.charts.comparison import Comparison, Step
from tests.support.helm_repositories import package_chart

pytestmark = pytest.mark.usefixtures("nodes", "operator")

_AT_ONCE = 6


@pytest.mark.parametrize(
    "seeds",
    [
        pytest.param(range(4), marks=pytest.mark.early, id="a few"),
        pytest.param(
            range(300), marks=[pytest.mark.release_check, pytest.mark.timeout(3600)], id="300"
        ),
    ],
)
def test_they_do_what_they_do_under_helm(
    stack, cluster, new_namespace, repository, tmp_path, seeds
):
    def prepare(seed):
        namespace, versions, steps = new_namespace("chart"), generator.versions_for(seed), []
        for number, slots in enumerate(versions, 1):
            name, version = f"chart{seed}", f"{number}.0.0"
            archive = package_chart(tmp_path, name, generator.files_of(slots, namespace), version)
            repository.add(archive)
            steps.append(Step(archive, repository.chart(name, version), {"tag": f"v{number}"}))
        return seed, namespace, versions, steps

    def compare(seed, namespace, versions, steps):
        kinds = generator.HOOK_KINDS, generator.KINDS
        comparison = Comparison(stack, cluster, namespace, ("v3", "v4")[seed % 2], *kinds)
        try:
            # Without this flag, Helm refuses an object that has been a hook or in `crds`.
            theirs, ours = comparison.both(steps, "--take-ownership")
            return generator.judge(versions, theirs, ours, namespace)
        except AssertionError as difference:
            print(f"Seed {seed}: {difference}", flush=True)
            return Counter([f"unlisted difference with seed {seed}"])

    with ThreadPoolExecutor(_AT_ONCE) as threads:
        met = sum(threads.map(lambda case: compare(*case), list(map(prepare, seeds))), Counter())

    print(dict(met))
    assert [each for each in met if each.startswith("unlisted")] == []
    assert met["hooks"] and met["objects"]
