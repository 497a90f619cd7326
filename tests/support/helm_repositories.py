"""Real chart repositories on loopback: HTTP and OCI, public and private.

    archive = package_chart(tmp_path, "app", {"templates/config.yaml": "..."})
    with HttpRepository(login=LOGIN) as repository:
        repository.add(archive)
        spec = {"helm": {"chart": repository.chart("app", secret="repository-login")}}
        secret = login_secret("repository-login", namespace)

OciRegistry works alike. It needs the `docker-registry` program (Debian's package of that name),
and skips the test without it.
"""

import base64
import hashlib
import io
import json
import re
import shutil
import socket
import subprocess
import tarfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import bcrypt
import pytest

from template_operator.stack.loopback import free_port
from template_operator.tools import program

LOGIN = ("reader", "correct-horse-battery")
_START_SECONDS = 30


def package_chart(folder: Path, name: str, files: dict[str, str], version: str = "1.0.0") -> Path:
    """An archive of `files`, which get a Chart.yaml unless they have one."""
    metadata = json.dumps({"apiVersion": "v2", "name": name, "version": version})
    archive = folder / f"{name}-{version}.tgz"
    with tarfile.open(archive, "w:gz") as tar:
        for path, text in ({"Chart.yaml": metadata} | files).items():
            entry = tarfile.TarInfo(f"{name}/{path}")
            entry.size = len(text.encode())
            tar.addfile(entry, io.BytesIO(text.encode()))
    return archive


def login_secret(name: str, namespace: str, login: tuple[str, str] = LOGIN) -> dict:
    return _secret(name, namespace, {"username": login[0], "password": login[1]})


def docker_secret(name: str, namespace: str, host: str, login: tuple[str, str] = LOGIN) -> dict:
    config = json.dumps({"auths": {host: {"auth": _base64(":".join(login))}}})
    secret = _secret(name, namespace, {".dockerconfigjson": config})
    return secret | {"type": "kubernetes.io/dockerconfigjson"}


def _secret(name: str, namespace: str, data: dict[str, str]) -> dict:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "namespace": namespace},
        "data": {key: _base64(value) for key, value in data.items()},
    }


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


class _Repository:
    """No two get the same port, or an operator would serve the first one's chart from its cache."""

    host: str
    url: str

    def chart(self, name: str, version: str = "1.0.0", secret: str | None = None) -> dict:
        """A Template's `spec.helm.chart`."""
        repository = {"url": self.url, "name": name, "version": version}
        if secret:
            repository["auth"] = {"secretRef": {"name": secret}}
        return {"repository": repository}


class HttpRepository(_Repository):
    """`requests` holds the path and Authorization header of each request. `down` gives 503s."""

    def __init__(self, login: tuple[str, str] | None = None, tls=None) -> None:
        self.requests: list[tuple[str, str | None]] = []
        self.files: dict[str, bytes] = {}
        self.redirects: dict[str, str] = {}
        self.token_service: str | None = None
        """If set, paths under /v2 need the token `granted` from this URL, as in a registry."""
        self.down = False
        self._authorization = login and f"Basic {_base64(':'.join(login))}"
        self._entries: dict[str, list[dict]] = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", free_port()), _handler(self))
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)

    def __enter__(self) -> "HttpRepository":
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def add(self, archive: Path, served_by: "HttpRepository | None" = None) -> None:
        """With `served_by`, the index sends clients to that server for the archive."""
        name, version = re.fullmatch(r"(.+?)-(\d+\.\d+\.\d+.*)\.tgz", archive.name).groups()
        (served_by or self).files[f"/{archive.name}"] = archive.read_bytes()
        entry = {
            "apiVersion": "v2",
            "name": name,
            "version": version,
            "digest": hashlib.sha256(archive.read_bytes()).hexdigest(),
            "urls": [f"{served_by.url}/{archive.name}" if served_by else archive.name],
        }
        self._entries.setdefault(name, []).append(entry)
        index = {"apiVersion": "v1", "entries": self._entries}
        self.files["/index.yaml"] = json.dumps(index).encode()

    def answer(self, path: str, authorization: str | None) -> tuple[int, bytes]:
        self.requests.append((path, authorization))
        if self.down:
            return 503, b""
        if self._authorization and authorization != self._authorization:
            return 401, b""
        if self.token_service and path.startswith("/v2") and authorization != "Bearer granted":
            return 401, b""
        if (path := path.partition("?")[0]) in self.redirects:
            return 302, b""
        return (200, self.files[path]) if path in self.files else (404, b"")


def _handler(repository: HttpRepository) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            status, body = repository.answer(self.path, self.headers.get("Authorization"))
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            if status == 302:
                self.send_header("Location", repository.redirects[self.path])
            if status == 401 and repository.token_service:
                self.send_header("WWW-Authenticate", f'Bearer realm="{repository.token_service}"')
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments: object) -> None:
            pass

    return Handler


class OciRegistry(_Repository):
    def __init__(self, folder: Path, login: tuple[str, str] | None = None) -> None:
        self._program = shutil.which("docker-registry")
        if self._program is None:
            pytest.skip("OCI charts need the docker-registry program (apt install docker-registry)")
        self._folder = folder
        self._login = login
        self._port = free_port()
        self.host = f"127.0.0.1:{self._port}"
        self.url = f"oci://{self.host}/charts"

    def __enter__(self) -> "OciRegistry":
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / "registry.log").open("w") as log:
            command = [self._program, "serve", self._write_configuration()]
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        deadline = time.monotonic() + _START_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self._port)) == 0:
                    return self
            time.sleep(0.02)
        self.__exit__()
        raise RuntimeError((self._folder / "registry.log").read_text())

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        self._process.wait()

    def add(self, archive: Path) -> None:
        logins = {self.host: {"auth": _base64(":".join(self._login))}} if self._login else {}
        config = self._folder / "config.json"
        config.write_text(json.dumps({"auths": logins}))
        command = [program("helm3"), "push", archive, self.url, "--plain-http"]
        subprocess.run([*command, f"--registry-config={config}"], check=True, capture_output=True)

    def _write_configuration(self) -> Path:
        settings = {
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": str(self._folder / "storage")}},
            "http": {"addr": self.host},
        }
        if self._login:
            digest = bcrypt.hashpw(self._login[1].encode(), bcrypt.gensalt(4)).decode()
            (self._folder / "htpasswd").write_text(f"{self._login[0]}:{digest}\n")
            htpasswd = {"realm": "charts", "path": str(self._folder / "htpasswd")}
            settings["auth"] = {"htpasswd": htpasswd}
        (self._folder / "registry.json").write_text(json.dumps(settings))
        return self._folder / "registry.json"
