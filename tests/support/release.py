"""The earlier releases, installed from git history beside this build."""

import fcntl
import shutil
import subprocess
import sys
import tempfile
import tomllib
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement

COMMITS = {
    "0.1.0": "6ae3f0525a2ffa2fad211ec25fa28cd5e95e57ae",
    "0.2.0": "ba2c3351fc9a24b20c55fa73b47f0325cc9cc24b",
}
LAST = list(COMMITS)[-1]

_ROOT = Path(__file__).parents[2]


class NoHistory(Exception):
    """As in a shallow clone, or a source archive."""


def install(version=LAST):
    """The folder that holds its packages. Several processes may ask at once."""
    commit = COMMITS[version]
    folder = _ROOT / "build" / f"release-{commit[:12]}"
    project = tomllib.loads(_git(commit, "show", f"{commit}:pyproject.toml").decode())["project"]
    folder.parent.mkdir(exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists() or _lacking(project["dependencies"], [str(folder), *sys.path]):
            shutil.rmtree(folder, ignore_errors=True)
            _install(version, folder, _lacking(project["dependencies"], sys.path))
    return folder


def unpack(version, folder):
    """Writes that version's source into a new folder."""
    commit = COMMITS[version]
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=_git(commit, "archive", commit), check=True)


def variables(folder):
    """With these, `python -P -m template_operator` and all its children are the release's."""
    return {"PYTHONPATH": str(folder)}


def apply_crds(folder, stack):
    stack.kubectl("apply", "--server-side", "--force-conflicts", "-f", str(folder / "crds/yaml"))


def _install(version, folder, dependencies):
    """All other dependencies are shared with this build."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        source, target = Path(scratch, "source"), Path(scratch, "target")
        unpack(version, source)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", target]
        subprocess.run([*pip, "--no-deps", source], check=True)
        if dependencies:
            pins = source / "requirements.txt"
            subprocess.run([*pip, "--constraint", pins, *dependencies], check=True)
        target.rename(folder)


def _lacking(dependencies, search_path):
    def is_met(wanted):
        found = next(iter(distributions(name=wanted.name, path=search_path)), None)
        return found is not None and found.version in wanted.specifier

    return [text for text in dependencies if not is_met(Requirement(text))]


def _git(commit, *arguments):
    problem = f"the release at commit {commit[:7]} is not in this checkout's git history"
    try:
        result = subprocess.run(["git", "-C", _ROOT, *arguments], capture_output=True)
    except FileNotFoundError:
        raise NoHistory(f"{problem}: git is not installed") from None
    if result.returncode != 0:
        raise NoHistory(f"{problem}: {result.stderr.decode().strip()}")
    return result.stdout
