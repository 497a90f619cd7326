"""Starts Kubernetes with one node: its control plane, containerd, a kubelet and kube-proxy."""

import base64
import json
import resource
import secrets
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from template_operator import tools
from template_operator.stack.certificates import write_key, write_serving_certificate
from template_operator.stack.process import Process
from template_operator.tools import KUBERNETES, Build, program
from tests.e2e.node.containment import ADDRESS, BRIDGE, POD_RANGE, SERVICE_RANGE
from tests.e2e.node.stand_ins import PAUSE
from tests.support.manifests import manifest

_BUILDS = {
    "kube-scheduler": Build("kubernetes-server", KUBERNETES, "kube-scheduler"),
    "kubelet": Build("kubernetes-node", KUBERNETES, "kubelet"),
    "kube-proxy": Build("kubernetes-node", KUBERNETES, "kube-proxy"),
    "bridge": Build("cni-plugins", "1.3.0", "bridge", "lib/cni"),
}
_SOCKET = Path("/run/containerd/containerd.sock")
_VOLUME_PLUGINS = "/var/lib/kubelet/volume-plugins"
_VOLUMES = 24


def install():
    """Must come before the namespaces, from which nothing can be downloaded."""
    return {name: tools.install(build) for name, build in _BUILDS.items()}


@contextmanager
def running(folder):
    """Imports each archive in the folder's `images`, and leaves a `kubeconfig` in it."""
    paths, kubeconfig = install(), f"--kubeconfig={folder / 'kubeconfig'}"

    def start(name, *flags):
        process = Process(name, folder / "logs" / f"{name}.log")
        path = name if name == "containerd" else paths.get(name) or program(name)
        process.start([path, *flags])
        cleanup.callback(process.stop, grace=0)
        return process

    def kubectl(*arguments, stdin=""):
        command = [program("kubectl"), kubeconfig, f"--cache-dir={folder / 'cache'}", *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, text=True).returncode == 0

    with ExitStack() as cleanup:
        pki = _write_credentials(folder)
        runtime = start("containerd", f"--config={_containerd_config(folder, paths['bridge'])}")
        start("etcd", f"--data-dir={folder / 'etcd'}", "--logger=zap", "--log-level=warn")
        api_server = start("kube-apiserver", *_api_server_flags(pki))
        runtime.wait_until(_SOCKET.exists)
        for archive in (folder / "images").glob("*.tar"):
            load = ["ctr", "--namespace=k8s.io", "images", "import", archive]
            subprocess.run(load, check=True, stdout=subprocess.DEVNULL)
            archive.unlink()
        api_server.wait_until(lambda: kubectl("get", "--raw", "/readyz"))
        alone = (kubeconfig, "--leader-elect=false", "--secure-port=0")
        start("kube-scheduler", *alone)
        start("kube-controller-manager", *alone, *_controller_flags(pki))
        start("kube-proxy", kubeconfig, *_PROXY_FLAGS)
        kubelet = start(
            "kubelet", kubeconfig, f"--config={_kubelet_config(folder)}", f"--node-ip={ADDRESS}"
        )
        kubelet.wait_until(lambda: kubectl("wait", "--for=condition=Ready", "node/node"))
        api_server.wait_until(lambda: kubectl("apply", "-f", "-", stdin=json.dumps(_storage())))
        yield


def _write_credentials(folder):
    (pki := folder / "pki").mkdir()
    token = secrets.token_hex()
    write_serving_certificate(pki / "serving.crt", pki / "serving.key", ADDRESS, "10.96.0.1")
    write_key(pki / "accounts.key")
    (pki / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    authority = base64.b64encode((pki / "serving.crt").read_bytes()).decode()
    server = {"server": "https://127.0.0.1:6443", "certificate-authority-data": authority}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "e2e", "cluster": server}],
        "users": [{"name": "e2e", "user": {"token": token}}],
        "contexts": [{"name": "e2e", "context": {"cluster": "e2e", "user": "e2e"}}],
        "current-context": "e2e",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    return pki


def _api_server_flags(pki):
    return [
        "--etcd-servers=http://127.0.0.1:2379",
        f"--advertise-address={ADDRESS}",
        f"--service-cluster-ip-range={SERVICE_RANGE}",
        f"--tls-cert-file={pki / 'serving.crt'}",
        f"--tls-private-key-file={pki / 'serving.key'}",
        f"--token-auth-file={pki / 'tokens.csv'}",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={pki / 'accounts.key'}",
        f"--service-account-signing-key-file={pki / 'accounts.key'}",
        "--kubelet-preferred-address-types=InternalIP",
    ]


def _controller_flags(pki):
    return [
        f"--service-account-private-key-file={pki / 'accounts.key'}",
        f"--root-ca-file={pki / 'serving.crt'}",
        f"--flex-volume-plugin-dir={_VOLUME_PLUGINS}",
        "--kube-api-qps=200",
    ]


# The zeros leave the kernel's settings as they are.
_PROXY_FLAGS = (
    f"--cluster-cidr={POD_RANGE}",
    "--iptables-localhost-nodeports=false",
    "--oom-score-adj=0",
    "--conntrack-max-per-core=0",
    "--conntrack-tcp-timeout-established=0",
    "--conntrack-tcp-timeout-close-wait=0",
)


def _containerd_config(folder, plugin):
    addresses = {"type": "host-local", "subnet": POD_RANGE, "routes": [{"dst": SERVICE_RANGE}]}
    bridge = {"type": "bridge", "bridge": BRIDGE, "isGateway": True, "ipam": addresses}
    network = {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}
    (folder / "cni").mkdir()
    (folder / "cni" / "pods.conflist").write_text(json.dumps(network))
    # The first would write to /opt, and the others would ask the kernel for modules.
    unwanted = [
        "internal.v1.opt",
        *(f"snapshotter.v1.{fs}" for fs in ("aufs", "btrfs", "devmapper", "zfs")),
    ]
    lines = [
        "version = 2",
        f"disabled_plugins = {json.dumps([f'io.containerd.{name}' for name in unwanted])}",
        '[plugins."io.containerd.grpc.v1.cri"]',
        f"sandbox_image = {json.dumps(PAUSE)}",
        "restrict_oom_score_adj = true",  # A lower score would need CAP_SYS_RESOURCE.
        "disable_apparmor = true",
        f"cni.bin_dir = {json.dumps(str(plugin.parent))}",
        f"cni.conf_dir = {json.dumps(str(folder / 'cni'))}",
    ]
    (path := folder / "containerd.toml").write_text("\n".join(lines))
    return path


def _kubelet_config(folder):
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{_SOCKET}",
        # Only the namespace's own processes can reach this address.
        "address": ADDRESS,
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "resolvConf": "",
        "volumePluginDir": _VOLUME_PLUGINS,
        # It shares the machine, so it asks for no more than it has and manages none of it.
        "featureGates": {"KubeletInUserNamespace": True},
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "failSwapOn": False,
        "oomScoreAdj": 0,
        "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "100Mi"},
    }
    (path := folder / "kubelet.json").write_text(json.dumps(config))
    return path


def _storage():
    """There is no provisioner, so the default class has a stock of volumes."""
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    items = [
        manifest(
            "storage.k8s.io/v1",
            "StorageClass",
            "local",
            annotations=default,
            provisioner="kubernetes.io/no-provisioner",
        )
    ]
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["node"]}
    for number in range(_VOLUMES):
        (path := Path(f"/var/lib/volumes/{number}")).mkdir(parents=True, exist_ok=True)
        spec = {
            "storageClassName": "local",
            "capacity": {"storage": "2Gi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": str(path)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
        }
        items.append(manifest("v1", "PersistentVolume", f"local-{number}", spec=spec))
    return {"apiVersion": "v1", "kind": "List", "items": items}
