"""The source archive has the project's files, and nothing else that lies in the checkout."""

import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.release_check
def test_the_source_archive_has_only_tracked_files(tmp_path):
    def run(*command):
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    checkout = tmp_path / "checkout"
    tracked = run("git", "-C", ROOT, "ls-files").splitlines()
    run("git", "-C", ROOT, "checkout-index", "--all", f"--prefix={checkout}/")
    (checkout / "state").mkdir()
    for stray in ("state/kubeconfig", "notes.yaml"):
        (checkout / stray).write_text("token: private")

    run(sys.executable, "-m", "build", "--sdist", "--outdir", tmp_path, checkout)

    [archive] = tmp_path.glob("*.tar.gz")
    with tarfile.open(archive) as tar:
        packed = {name.partition("/")[2] for name in tar.getnames()}
    assert packed ^ set(tracked) == {"PKG-INFO"}
