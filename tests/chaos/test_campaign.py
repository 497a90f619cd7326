"""A short campaign, with one fault of each kind."""

import subprocess
import sys

import pytest

from tests.chaos.faults import DECK


@pytest.mark.cluster
@pytest.mark.early
@pytest.mark.release_check
@pytest.mark.timeout(1200)
def test_a_short_campaign_finds_no_violation(pytestconfig):
    command = [sys.executable, "-m", "tests.chaos", f"--faults={len(DECK)}", "--resumptions=0"]
    result = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)

    assert result.returncode == 0, result.stdout + result.stderr
    assert [fault for fault in DECK if f" 1 {fault}\n" not in result.stdout] == []
