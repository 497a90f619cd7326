"""Runs the `helm` program, cut off from the configuration and credentials of this machine."""

import base64
import ipaddress
import json
import os
import re
import secrets
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NotRequired, TypedDict
from urllib.parse import urlsplit

from rendering import limits, yaml
from rendering.chart_revision import chart_at_revision
from rendering.fault import Fault, FaultKind
from rendering.sandbox import process_limits

_REPOSITORY = "source"
_NOISE = re.compile(r"^(Use --debug .*|WARNING: .*|level=(WARN|INFO).*|Error: )", re.MULTILINE)


class Release(TypedDict):
    program: str
    chart: str
    name: str
    namespace: str
    kube_version: str
    api_versions: list[str]
    server: NotRequired[str]
    """The URL of a HelmServer, which replaces the two fields above."""
    version: NotRequired[str]
    """Of the program: `v3` or `v4`."""
    is_upgrade: NotRequired[bool]
    revision: NotRequired[int]
    runs_hooks: NotRequired[bool]
    crds: NotRequired[str]
    origin: NotRequired[tuple[str, str]]
    """The chart's name and version."""


class Pull(TypedDict):
    program: str
    url: str
    name: str
    version: str
    credentials: tuple[str, str] | None
    scratch: str
    """A private folder that the caller removes."""
    destination: str
    allowed_urls: list[str]
    """Only the job `guarded_pull` heeds these."""


def template(release: Release, values: dict[str, Any]) -> str:
    arguments = [release["program"], "template", "--include-crds", "--values=-"]
    arguments.append(f"--namespace={release['namespace']}")
    arguments += ["--is-upgrade"] * release.get("is_upgrade", False)
    variables = {}
    if server := release.get("server"):
        arguments += ["--dry-run=server", "--take-ownership", "--disable-openapi-validation"]
        # Helm 3 asks the server for capabilities only with this flag, which Helm 4 refuses here.
        arguments += ["--validate"] * (release.get("version") != "v4")
        # Not in the arguments, which anyone can read. Without a cache, each question reaches us.
        variables = {
            "HELM_KUBEAPISERVER": f"{server}/{secrets.token_hex(4)}",
            "HELM_QPS": "10000",
            "KUBECACHEDIR": os.devnull,
        }
    else:
        arguments += [f"--kube-version={release['kube_version']}"] * bool(release["kube_version"])
        arguments += [f"--api-versions={version}" for version in release["api_versions"]]
    text = yaml.dump(values)
    with chart_at_revision(release["chart"], release.get("revision", 1), text) as chart:
        return _run(
            [*arguments, "--", release["name"], chart], _empty_home(release), text, variables
        )


def unmapped_kinds(error: str) -> frozenset[str]:
    """The kinds that Helm has rendered and its server does not list, as `apps/v1/Deployment`."""
    found = re.findall(r'no matches for kind "([^"]+)" in version "([^"]*)"', error)
    return frozenset(f"{api_version}/{kind}" for kind, api_version in found)


def default_capabilities(release: Release) -> tuple[str, list[str]]:
    """The version and the APIs that a chart sees when Helm has no server."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "templates").mkdir()
        Path(folder, "Chart.yaml").write_text("{apiVersion: v2, name: probe, version: 1.0.0}")
        Path(folder, "templates", "a.yaml").write_text("seen: {{ toJson .Capabilities }}")
        [document] = yaml.load_documents(template(release | {"chart": folder}, {}))
    return document["seen"]["KubeVersion"]["Version"], document["seen"]["APIVersions"]


def _empty_home(release: Release) -> Path:
    """Helm writes nothing to this folder. It only keeps Helm from reading the real home folder."""
    return Path(release["chart"]).parent / "empty-home"


def pull(job: Pull) -> None:
    """Downloads a chart. Credentials go in files, since anyone can read a process's arguments."""
    home = Path(job["scratch"])
    command = [job["program"], "pull", f"--version={job['version']}", f"--destination={home}"]
    download = _pull_from_registry if job["url"].startswith("oci://") else _pull_from_index
    try:
        download(job, command, home)
    except MemoryError:
        detail = f"the pull needs more than {limits.MEMORY_BYTES // limits.MIB} MiB of memory"
        raise Fault("limit", detail) from None
    archive = next(home.glob("*.tgz"), None)
    if archive is None:
        raise Fault("execution", "the repository's answer is not a .tgz archive")
    keep_if_chart(job, archive)


def keep_if_chart(job: Pull, archive: Path) -> None:
    """A login page served with status 200 must not get into the cache."""
    _run([job["program"], "show", "chart", "--", str(archive)], archive.parent)
    archive.replace(job["destination"])


def _pull_from_index(job: Pull, command: list[str], home: Path) -> None:
    """Pulls through a named repository, because Helm then sends credentials only to its host."""
    entry = {"name": _REPOSITORY, "url": job["url"]}
    if job["credentials"]:
        entry["username"], entry["password"] = job["credentials"]
    (home / "repositories.yaml").write_text(yaml.dump({"repositories": [entry]}), encoding="utf-8")
    if cause := _causes(_run([job["program"], "repo", "update"], home)):
        raise Fault("execution", cause, "helm")
    _run([*command, "--", f"{_REPOSITORY}/{job['name']}"], home)


def _pull_from_registry(job: Pull, command: list[str], home: Path) -> None:
    url = urlsplit(job["url"])
    logins = {}
    if job["credentials"]:
        login = {"auth": base64.b64encode(":".join(job["credentials"]).encode()).decode()}
        logins[url.netloc] = login
        if url.netloc in ("docker.io", "registry-1.docker.io"):
            logins["https://index.docker.io/v1/"] = login
    (home / "config.json").write_text(json.dumps({"auths": logins}))
    reference = ["--", f"{job['url'].rstrip('/')}/{job['name']}"]
    try:
        _run([*command, *reference], home)
    except Fault as fault:
        if not (_is_loopback(url.hostname) and "HTTP response to HTTPS" in fault.detail):
            raise
        _run([*command, "--plain-http", *reference], home)


def _is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _run(
    arguments: list[str], home: Path, stdin: str = "", variables: dict[str, str] | None = None
) -> str:
    with (
        subprocess.Popen(
            arguments,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=_environment(home) | (variables or {}),
            preexec_fn=_prepare_process,
        ) as process,
        process_limits.watched(process, limits.MEMORY_BYTES),
    ):
        stdout, stderr = process.communicate(stdin.encode())
    output = stdout.decode(errors="surrogateescape")
    if process.returncode == 0:
        return output
    detail = _causes(output) or _NOISE.sub("", stderr.decode(errors="replace")).strip()
    kind: FaultKind = "malformed" if "YAML parse error" in detail else "execution"
    raise Fault(kind, detail or f"exit status {process.returncode}", "helm")


def _prepare_process() -> None:
    process_limits.die_with_parent()
    # The limit does not stop Go's heap from growing, but can keep Go from starting threads.
    # Helm's memory is watched from outside instead.
    process_limits.limit_memory(None)


def _causes(output: str) -> str:
    """Why `helm repo update` failed. It says so on standard output, and Helm 3 still exits 0."""
    return " ".join(re.findall(r"^\.\.\.Unable to get an update.*\n\t(.+)", output, re.MULTILINE))


def _environment(home: Path) -> dict[str, str]:
    return {
        **os.environ,
        "HOME": str(home),
        "DOCKER_CONFIG": str(home),
        "KUBECONFIG": os.devnull,
        "HELM_REPOSITORY_CONFIG": str(home / "repositories.yaml"),
        "HELM_REGISTRY_CONFIG": str(home / "config.json"),
        # Helm's start loads kubectl's help texts in this language, and never shows them. The
        # English ones take a third of a run, and the French ones next to nothing.
        "LC_ALL": "fr_FR.UTF-8",
        "GOMAXPROCS": "1",
        "GOGC": "400",  # A run is short, and a quarter of it would go into collecting garbage.
        "GOMEMLIMIT": f"{limits.MEMORY_BYTES * 3 // 4}B",
    }
