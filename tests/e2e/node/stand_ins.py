"""Makes the node's images from Debian's static busybox, since it can reach no registry."""

import hashlib
import io
import json
import shutil
import subprocess
import tarfile
from pathlib import Path

PAUSE = "e2e.invalid/pause:1"
BUSYBOX = "docker.io/library/busybox:1.37"
SERVES = "trap exit TERM; sleep 999999 & wait"

_EXAMPLES = "registry.example.com"


def _script(text):
    """The container's arguments become the script's."""
    return {"Entrypoint": ["sh", "-c", text, "main"]}


_APP = _script(f'[ "$1" = migrate ] && exit; {SERVES}')
_IMAGES = {
    PAUSE: _script(SERVES),
    BUSYBOX: {"Cmd": ["sh"]},
    # The docs and the scenarios name these.
    "docker.io/library/web:1": _APP,
    "docker.io/library/postgres:17": _APP,
    f"{_EXAMPLES}/shop:1.0": _APP,
    f"{_EXAMPLES}/shop:1.1": _APP,
    f"{_EXAMPLES}/shop:broken": _script("sleep 1; exit 1"),
    f"{_EXAMPLES}/migrate:1": _script("sleep 1"),
    f"{_EXAMPLES}/migrate:2": _script("sleep 1"),
    f"{_EXAMPLES}/migrate:broken": _script("exit 1"),
}


def write_archive(path):
    """Writes them in the format of `docker save`, with one layer for all."""
    layer = _layer()
    root = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    with tarfile.open(path, "w") as archive:
        _add(archive, "layer.tar", layer)
        index = []
        for number, (name, config) in enumerate(_IMAGES.items()):
            image = {"architecture": architecture, "os": "linux", "rootfs": root}
            image["config"] = config | {"Env": ["PATH=/bin"]}
            _add(archive, f"{number}.json", json.dumps(image).encode())
            index.append({"Config": f"{number}.json", "RepoTags": [name], "Layers": ["layer.tar"]})
        _add(archive, "manifest.json", json.dumps(index).encode())


def _layer():
    busybox, buffer = Path(shutil.which("busybox")), io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as layer:
        _add(layer, "bin/busybox", busybox.read_bytes())
        _add(layer, "bin/pg_isready", b"#!/bin/sh\n")
        for applet in {*subprocess.check_output([busybox, "--list"], text=True).split()} - {
            "busybox"
        }:
            link = tarfile.TarInfo(f"bin/{applet}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            layer.addfile(link)
    return buffer.getvalue()


def _add(archive, name, content):
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode = len(content), 0o755
    archive.addfile(entry, io.BytesIO(content))
