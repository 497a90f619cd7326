"""Finds the cluster as kubectl does, or in-cluster. The only user of the `kubernetes` package."""

import os
import ssl
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from kubernetes.aio.client import Configuration
from kubernetes.aio.config import incluster_config, kube_config

from kube.errors import NotConfigured

_POD_NAMESPACE = Path(incluster_config.SERVICE_TOKEN_FILENAME).with_name("namespace")


@dataclass(frozen=True)
class Credentials:
    server: str
    namespace: str
    authorization: str | None
    tls: ssl.SSLContext
    tls_server_name: str | None
    proxy: str | None


async def load_credentials(kubeconfig: str | None, context: str | None) -> Credentials:
    """Reads the files anew, so a second call sees rotated tokens and certificates."""
    paths = kubeconfig or os.environ.get("KUBECONFIG") or _default_kubeconfig()
    if not paths and "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise NotConfigured(
            "no cluster is configured: set KUBECONFIG, pass --kubeconfig, or run in a pod."
            " `template-operator dev` starts a local one."
        )
    config = Configuration(host="")
    try:
        namespace = await _from_files(config, paths, context) if paths else _from_pod(config)
        if not config.host:
            raise ValueError("it names no server")
        tls = _tls_context(
            config.verify_ssl, *map(_stamp, (config.ssl_ca_cert, config.cert_file, config.key_file))
        )
    except Exception as error:  # The loaders raise whatever a malformed file leads them to.
        source = f"kubeconfig {paths}" if paths else "the pod's ServiceAccount"
        raise NotConfigured(f"can't use {source}: {_first_line(error)}") from None
    token = config.api_key.get("BearerToken")
    return Credentials(
        server=config.host.rstrip("/"),
        namespace=namespace,
        authorization=token.strip() if token else None,
        tls=tls,
        tls_server_name=config.tls_server_name,
        proxy=config.proxy,
    )


def _first_line(error: Exception) -> str:
    """A YAML error goes on to quote the file, tokens included."""
    return next(iter(str(error).splitlines()), type(error).__name__)


def _default_kubeconfig() -> str | None:
    path = Path("~/.kube/config").expanduser()
    return str(path) if path.is_file() else None


async def _from_files(config: Any, paths: str, context: str | None) -> str:
    if not any(Path(path).expanduser().is_file() for path in paths.split(os.pathsep) if path):
        raise FileNotFoundError("no such file")
    loader = await kube_config.load_kube_config(
        config_file=paths, context=context, client_configuration=config, persist_config=False
    )
    return str(loader.current_context["context"].get("namespace") or "default")


def _from_pod(config: Any) -> str:
    incluster_config.load_incluster_config(client_configuration=config, try_refresh_token=False)
    return _POD_NAMESPACE.read_text().strip()


_StampedFile = tuple[str, int] | None


def _stamp(path: str | None) -> _StampedFile:
    return (path, Path(path).stat().st_mtime_ns) if path else None


@lru_cache(maxsize=4)
def _tls_context(
    verify: bool, authority: _StampedFile, certificate: _StampedFile, key: _StampedFile
) -> ssl.SSLContext:
    """Cached, because connections are pooled by context."""
    tls = ssl.create_default_context(cafile=authority[0] if authority else None)
    # Go, and so kubectl, accepts the certificates that older clusters were built with.
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if certificate:
        tls.load_cert_chain(certificate[0], key[0] if key else None)
    if not verify:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    return tls
