"""etcd, kube-apiserver and kube-controller-manager: a cluster without nodes."""

import base64
import csv
import os
import platform
import secrets
import ssl
from collections.abc import Sequence
from pathlib import Path

import yaml

from template_operator.stack.certificates import write_key, write_serving_certificate
from template_operator.stack.files import write_private
from template_operator.stack.loopback import HOST, answers, free_port, require_free
from template_operator.stack.process import Process
from template_operator.tools import program

_ADMIN = "admin"
_CONTROLLER_MANAGER = "system:kube-controller-manager"
_SERVICE_CIDR = "10.96.0.0/16"
_CONTROLLERS = (
    "clusterrole-aggregation",
    "deployment",
    "endpointslice",
    "garbagecollector",
    "namespace",
    "pv-protection",
    "pvc-protection",
    "replicaset",
    "serviceaccount",
    "serviceaccount-token",
)


class ControlPlane:
    """The caller starts the three servers in order, and stops them in reverse."""

    def __init__(self, state_dir: Path, port: int) -> None:
        self.port = port
        self.url = f"https://{HOST}:{port}"
        self.kubeconfig = state_dir / "kubeconfig"
        self._data = state_dir / "etcd"
        self._pki = state_dir / "pki"
        self.certificate = self._pki / "serving.crt"
        self._etcd_port = free_port()
        logs = state_dir / "logs"
        self.etcd = Process("etcd", logs / "etcd.log")
        self.api_server = Process("kube-apiserver", logs / "kube-apiserver.log")
        self.controller_manager = Process(
            "kube-controller-manager", logs / "kube-controller-manager.log"
        )

    @property
    def admin_token(self) -> str:
        return self._token(_ADMIN)

    def write_credentials(self) -> None:
        """Keys and tokens are made once, so that whatever was issued survives a restart."""
        tokens = self._pki / "tokens.csv"
        if not tokens.exists():
            write_serving_certificate(self.certificate, self._pki / "serving.key")
            write_key(self._pki / "service-accounts.key")
            write_private(
                tokens,
                f"{secrets.token_hex()},{_ADMIN},{_ADMIN},system:masters\n"
                f"{secrets.token_hex()},{_CONTROLLER_MANAGER},{_CONTROLLER_MANAGER}\n",
            )
        self.write_kubeconfig(self.kubeconfig, {"token": self.admin_token})
        self.write_kubeconfig(
            self._pki / "controller-manager.kubeconfig", {"token": self._token(_CONTROLLER_MANAGER)}
        )

    def write_kubeconfig(
        self, path: Path, user: dict[str, str], namespace: str = "default"
    ) -> None:
        name = "template-operator-dev"
        authority = base64.b64encode(self.certificate.read_bytes()).decode()
        cluster = {"server": self.url, "certificate-authority-data": authority}
        context = {"cluster": name, "user": name, "namespace": namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": context}],
            "current-context": name,
        }
        write_private(path, yaml.safe_dump(config, sort_keys=False))

    def start_etcd(self) -> None:
        client_url = f"http://{HOST}:{self._etcd_port}"
        peer_url = f"http://{HOST}:{free_port()}"
        flags = [
            f"--data-dir={self._data}",
            f"--listen-client-urls={client_url}",
            f"--advertise-client-urls={client_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            "--enable-grpc-gateway=false",
            # A lone member has no one to wait for before it elects itself.
            "--heartbeat-interval=20",
            "--election-timeout=200",
            "--logger=zap",
            "--log-level=warn",
        ]
        self.etcd.start([program("etcd"), *flags], _etcd_environment())
        self.etcd.wait_until(lambda: answers(self._etcd_port, "/health"))

    def start_api_server(self, *more_flags: str) -> None:
        require_free(self.port, "the API server")
        flags = [
            f"--etcd-servers=http://{HOST}:{self._etcd_port}",
            f"--bind-address={HOST}",
            f"--advertise-address={HOST}",
            f"--secure-port={self.port}",
            # Endpoints may not hold a loopback address.
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self._pki / 'serving.key'}",
            f"--token-auth-file={self._pki / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            f"--service-account-issuer=https://{HOST}",
            f"--service-account-key-file={self._pki / 'service-accounts.key'}",
            f"--service-account-signing-key-file={self._pki / 'service-accounts.key'}",
            f"--service-cluster-ip-range={_SERVICE_CIDR}",
            "--allow-privileged",
        ]
        self.api_server.start([program("kube-apiserver"), *flags, *more_flags])
        tls = ssl.create_default_context(cafile=self.certificate)
        headers = {"Authorization": f"Bearer {self.admin_token}"}
        self.api_server.wait_until(lambda: answers(self.port, "/readyz", tls, headers))

    def stop_api_server(self) -> None:
        """It holds no state, and a graceful stop would wait a minute for open watches."""
        self.api_server.stop(grace=0)

    def start_controller_manager(self) -> None:
        self.start_controllers(self.controller_manager, _CONTROLLERS)

    def start_controllers(self, process: Process, controllers: Sequence[str]) -> None:
        flags = [
            f"--kubeconfig={self._pki / 'controller-manager.kubeconfig'}",
            f"--controllers={','.join(controllers)}",
            "--use-service-account-credentials",
            f"--service-account-private-key-file={self._pki / 'service-accounts.key'}",
            f"--root-ca-file={self.certificate}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=1000",
            "--kube-api-burst=2000",
        ]
        process.start([program("kube-controller-manager"), *flags])

    def _token(self, user: str) -> str:
        rows = csv.reader((self._pki / "tokens.csv").read_text().splitlines())
        return next(row[0] for row in rows if row[1] == user)


def _etcd_environment() -> dict[str, str]:
    """etcd refuses variables that shadow its flags, and ARM unless told."""
    env = {key: value for key, value in os.environ.items() if not key.startswith("ETCD_")}
    if platform.machine() in ("aarch64", "arm64"):
        env["ETCD_UNSUPPORTED_ARCH"] = "arm64"
    return env
