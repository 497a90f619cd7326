"""Builds `deploy/Dockerfile`, of this checkout and of the last version, with buildah.

It uses no registry. Debian with conda-forge's CPython stands in for the official Python image.
"""

import json
import shutil
import ssl
import subprocess
import tempfile
import tomllib
from functools import partial
from pathlib import Path

from template_operator import tools
from template_operator.errors import CommandError
from tests.e2e.node.containment import require_packages
from tests.support import release

REPOSITORY = "e2e.invalid/template-operator"
SLIM = "slim"

_ROOT = Path(__file__).parents[2]
_BASE = "docker.io/library/python:3.12-slim-bookworm"
_PYTHON = tools.Build("python", "3.12.15", "python")


def write_archives(folder):
    """Beside the folder it leaves the last version's source, and the bytes that each image adds."""
    require_packages({"buildah": "buildah", "debootstrap": "debootstrap"})
    earlier = folder.parent / "earlier"
    release.unpack(release.LAST, earlier)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        # Its mounts end with the command, and its storage is not the machine's.
        private = ("unshare", "--mount", "buildah", "--storage-driver=overlay")
        buildah = partial(_run, *private, f"--root={scratch}/root", f"--runroot={scratch}/run")
        _make_base(buildah, Path(scratch))
        # A package cache may have a certificate authority of its own.
        authorities = (
            f"{ssl.get_default_verify_paths().cafile}:/etc/ssl/certs/ca-certificates.crt:ro"
        )
        build = partial(
            buildah,
            "build",
            "--isolation=chroot",
            "--pull-never",
            "--layers",
            f"--volume={authorities}",
        )
        sizes = {}
        for tag, source, *flags in (
            (SLIM, _ROOT, f"--target={SLIM}"),
            (version_of(_ROOT), _ROOT),
            (release.LAST, earlier),
        ):
            print(f"Building the image {tag} ...", flush=True)
            name, dockerfile = f"{REPOSITORY}:{tag}", source / "deploy" / "Dockerfile"
            build(
                f"--file={dockerfile}",
                f"--ignorefile={dockerfile}.dockerignore",
                f"--tag={name}",
                *flags,
                source,
            )
            buildah("push", name, f"docker-archive:{folder / tag}.tar:{name}")
            sizes[tag] = (folder / f"{tag}.tar").stat().st_size
        buildah("push", _BASE, f"docker-archive:{scratch}/base.tar")
        base = Path(scratch, "base.tar").stat().st_size
    (folder.parent / "sizes.json").write_text(json.dumps({k: v - base for k, v in sizes.items()}))


def version_of(source):
    return tomllib.loads((source / "pyproject.toml").read_text())["project"]["version"]


def _make_base(buildah, scratch):
    print("Building the base image ...", flush=True)
    root = scratch / "base"
    bootstrap = ("debootstrap", "--variant=minbase", "--include=ca-certificates", "bookworm", root)
    _run("unshare", "--mount", *bootstrap)
    shutil.copytree(
        tools.install(_PYTHON).parents[1], root / "usr/local", symlinks=True, dirs_exist_ok=True
    )
    # The official image has no bytecode either.
    _run("find", root / "usr/local", "-name", "*.pyc", "-delete")
    container = buildah("from", "scratch").strip()
    buildah("add", container, root, "/")
    bundle = "/etc/ssl/certs/ca-certificates.crt"
    variables = (
        "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin",
        f"SSL_CERT_FILE={bundle}",
        f"PIP_CERT={bundle}",
    )
    buildah("config", *(f"--env={each}" for each in variables), container)
    buildah("commit", "--rm", container, _BASE)


def _run(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        said = "\n".join((result.stdout + result.stderr).splitlines()[-20:])
        raise CommandError(f"`{' '.join(map(str, command))}` failed:\n{said}")
    return result.stdout
