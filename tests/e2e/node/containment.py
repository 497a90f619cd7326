"""Keeps the node in namespaces and cgroups of its own, so that it changes nothing of the machine.

Its network is one bridge with no way out. When the first process ends, the kernel ends the others
and drops their mounts and links.
"""

import os
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from template_operator.errors import CommandError

ADDRESS = "10.77.0.1"
POD_RANGE = "10.77.0.0/24"
SERVICE_RANGE = "10.96.0.0/16"
BRIDGE = "pods0"

_PACKAGES = {
    "containerd": "containerd",
    "runc": "runc",
    "busybox": "busybox-static",
    "iptables": "iptables",
    "ip": "iproute2",
}
_CGROUPS = Path("/sys/fs/cgroup")
_NAMESPACES = ("--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup")
# The kubelet sets these for the whole kernel, unless they have its values already.
_KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}
_OTHER_WAY = 'Or name a throwaway cluster, such as one of kind: make e2e ARGS="--context NAME"'


def require_support():
    if os.geteuid() != 0:
        raise CommandError(f"a node of our own needs root. {_OTHER_WAY}")
    if (_CGROUPS / "cgroup.controllers").exists():
        raise CommandError(f"a node of our own needs cgroup v1 or hybrid. {_OTHER_WAY}")
    require_packages(_PACKAGES)


def require_packages(by_command):
    if missing := [package for command, package in by_command.items() if not shutil.which(command)]:
        raise CommandError(f"install Debian's packages {' '.join(missing)} first")


def run(command):
    """Returns the exit status. The cgroups are below ours, so our own limits hold for the node."""
    groups = [_CGROUPS / name / path / f"e2e-{os.getpid()}" for name, _, path in _hierarchies()]

    def enter_groups():
        for group in groups:
            (group / "cgroup.procs").write_text(str(os.getpid()))

    try:
        for group in groups:
            group.mkdir()
            for setting in group.glob("cpuset.[cm][pe][um]s"):  # A new cpuset starts out empty.
                setting.write_text((group.parent / setting.name).read_text())
        # The shell is the first process, and reaps the orphans that containers leave.
        first = ("bash", "-c", '"$@"; exit $?', "node")
        isolated = ["unshare", *_NAMESPACES, "--fork", "--kill-child", "--mount-proc", *first]
        return subprocess.call([*isolated, *command], preexec_fn=enter_groups)
    finally:
        _remove(groups)


def furnish(folder):
    """Gives the new namespaces what a kubelet expects of a machine."""
    if os.getppid() != 1 or [line for line in _run("ip", "-o", "address").splitlines() if line]:
        raise CommandError("this must run in new namespaces; use make e2e")
    _run("hostname", "node")
    _run("mount", "--make-rshared", "/")  # `unshare` has cut it off from the machine's mounts.
    hierarchies = _hierarchies()
    _run("mount", "-t", "sysfs", "-o", "ro", "sysfs", "/sys")
    for place in (_CGROUPS, "/run"):
        _run("mount", "-t", "tmpfs", "tmpfs", place)
    for name, controllers, _ in hierarchies:
        (_CGROUPS / name).mkdir()
        options = f"none,{controllers}" if controllers.startswith("name=") else controllers
        kind = ("-t", "cgroup", "-o", options) if controllers else ("-t", "cgroup2")
        _run("mount", *kind, "cgroup", _CGROUPS / name)
    for place in ("/var/lib", "/var/log"):
        (own := folder / "root" / Path(place).name).mkdir(parents=True)
        _run("mount", "--bind", own, place)
    _connect()
    _run("mount", "--bind", "-o", "ro", "/proc/sys", "/proc/sys")
    for setting, value in _KERNEL_SETTINGS.items():
        (stand_in := Path("/run", Path(setting).name)).write_text(f"{value}\n")
        _run("mount", "--bind", stand_in, f"/proc/sys/{setting}")


def _connect():
    _run("ip", "link", "set", "lo", "up")
    # Without an address of its own, a bridge would take that of each new Pod's link in turn.
    _run("ip", "link", "add", BRIDGE, "address", "02:00:00:00:77:01", "up", "type", "bridge")
    _run("ip", "address", "add", f"{ADDRESS}/24", "dev", BRIDGE)
    _run("ip", "route", "add", SERVICE_RANGE, "dev", BRIDGE)
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")  # Each network namespace has its own.


def _hierarchies():
    """Lists each one's folder, its controllers, and our place in it."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return [
        (controllers.removeprefix("name=") or "unified", controllers, path.lstrip("/"))
        for _, controllers, path in lines
    ]


def _remove(groups):
    """A cgroup stays busy for a moment after its last process has ended."""
    deadline = time.monotonic() + 30
    while left := [group for group in groups if group.exists()]:
        if time.monotonic() > deadline:
            raise CommandError(f"the cgroup {left[0]} is still in use")
        for group in left:
            for place, _, _ in os.walk(group, topdown=False):
                with suppress(OSError):
                    Path(place).rmdir()
        time.sleep(0.1)


def _run(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        raise CommandError(f"`{' '.join(map(str, command))}` failed: {result.stderr.strip()}")
    return result.stdout
