"""The benchmark still runs. Its figures mean nothing at this size, so none is judged."""

import subprocess
import sys
from pathlib import Path

import pytest

PARTS = ("versus_helm", "growth", "scale")
MEASURES = ("helm install", "helm upgrade", "a restart", "Drift made", "Peak memory", "Rollout")


@pytest.mark.cluster
@pytest.mark.release_check
@pytest.mark.timeout(600)
def test_a_smoke_run_prints_the_figures():
    command = [sys.executable, "-m", "benchmarks", "--smoke", "--only", *PARTS]
    result = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)

    assert result.returncode == 0, result.stderr
    assert [each for each in MEASURES if each not in result.stdout] == []
