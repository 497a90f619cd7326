"""Finds the programs that we run, and installs pinned builds of them on first use."""

import fcntl
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import structlog

from template_operator.errors import CommandError


class Build(NamedTuple):
    package: str
    version: str
    executable: str
    folder: str = "bin"


KUBERNETES = "1.34.3"
_BUILDS = {
    "etcd": Build("etcd", "3.4.16", "etcd"),
    "kube-apiserver": Build("kubernetes-server", KUBERNETES, "kube-apiserver"),
    "kube-controller-manager": Build("kubernetes-server", KUBERNETES, "kube-controller-manager"),
    "kubectl": Build("kubernetes-client", KUBERNETES, "kubectl"),
    "temporal": Build("temporalio-cli", "1.7.0", "temporal"),
    "helm3": Build("kubernetes-helm", "3.19.0", "helm"),
    "helm4": Build("kubernetes-helm", "4.2.0", "helm"),
}
PROGRAMS = tuple(_BUILDS)

# Written last, so that an interrupted install is never taken for a whole one.
_COMPLETE = ".complete"
_INSTALLER = Path(__file__).with_name("conda_install.py")


def program(name: str) -> Path:
    """Returns the path of one of PROGRAMS. Blocks while it is being installed, by any process."""
    if name not in _BUILDS:
        raise CommandError(f"unknown program {name!r}: expected one of {', '.join(PROGRAMS)}")
    if chosen := os.environ.get(path_variable(name)):
        return _chosen_program(name, chosen)
    build = _BUILDS[name]
    try:
        return install(build)
    except OSError as error:
        raise CommandError(
            f"could not install {name} ({build.package} {build.version} from conda-forge) "
            f"into {_prefix_of(build)}: {error}. Check the network and XDG_CACHE_HOME, "
            f"or set {path_variable(name)} to your own copy."
        ) from error


def install(build: Build) -> Path:
    """Returns the path of the build's executable. Raises OSError."""
    prefix = _prefix_of(build)
    path = prefix / build.folder / build.executable
    if not _is_installed(prefix, path):
        _install_once(build, prefix, path)
    return path


def _prefix_of(build: Build) -> Path:
    return cache_dir() / "tools" / f"{build.package}-{build.version}"


def path_variable(name: str) -> str:
    return f"TEMPLATE_OPERATOR_{name.upper().replace('-', '_')}_PATH"


def cache_dir() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(base).absolute() / "template-operator"


def _chosen_program(name: str, chosen: str) -> Path:
    found = shutil.which(chosen)
    if found is None:
        raise CommandError(f"{path_variable(name)} is {chosen!r}, which is not an executable file")
    return Path(found).absolute()


def _is_installed(prefix: Path, path: Path) -> bool:
    return os.access(prefix / _COMPLETE, os.F_OK) and os.access(path, os.X_OK)


def _install_once(build: Build, prefix: Path, path: Path) -> None:
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_name(f"{prefix.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _is_installed(prefix, path):
            return
        shutil.rmtree(prefix, ignore_errors=True)
        _run_installer(build, prefix, lock.fileno())
        if not path.exists():
            raise OSError(f"the package has no {build.folder}/{build.executable}")
        (prefix / _COMPLETE).touch()


def _run_installer(build: Build, prefix: Path, lock: int) -> None:
    _say(f"Installing {build.package} {build.version} from conda-forge (first use only) ...")
    started = time.monotonic()
    spec = f"{build.package} =={build.version}"
    result = subprocess.run(
        [sys.executable, "-P", _INSTALLER, spec, prefix, cache_dir() / "downloads"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        # Should we be killed, the installer holds the lock for as long as it writes.
        pass_fds=[lock],
        check=False,
    )
    if result.returncode != 0:
        raise OSError(result.stdout.strip() or f"the installer exited with {result.returncode}")
    _say(f"Installed {build.package} {build.version} in {time.monotonic() - started:.1f} s")


def _say(message: str) -> None:
    if structlog.is_configured():  # In the operator, stderr is the log.
        structlog.get_logger().info(message)
    else:
        print(message, file=sys.stderr, flush=True)
