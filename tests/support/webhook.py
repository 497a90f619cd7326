"""Someone else's admission webhook: a TLS server that the API server really calls."""

import base64
import json
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from template_operator.stack.certificates import write_serving_certificate
from template_operator.stack.loopback import HOST, free_port
from tests.support.manifests import config_map, manifest

NAME = "guard.example.com"
MESSAGE = "the guard says no"

_GUARDED = {
    "": ["configmaps", "secrets", "serviceaccounts", "services"],
    "apps": ["deployments", "statefulsets"],
}
_PROBE = "webhook-probe"


class Webhook:
    """Sees writes and deletes of the kinds in _GUARDED, in one namespace. At first it allows all.

    Each change of behaviour replaces the last and holds at once. `names` narrow it to objects.
    `requests` holds every AdmissionRequest.
    """

    def __init__(self, cluster, namespace, directory, timeout_seconds=10):
        self.requests = []
        self._cluster = cluster
        self._namespace = namespace
        self._timeout_seconds = timeout_seconds
        self._certificate, self._key = directory / "webhook.crt", directory / "webhook.key"
        self._port = free_port()
        self._server = None
        self._released = threading.Event()

    def __enter__(self):
        write_serving_certificate(self._certificate, self._key)
        self.allow()
        self._cluster.apply(self._configuration())
        self._cluster.wait_for(self._is_called)
        self.requests.clear()
        return self

    def __exit__(self, *_):
        self._cluster.delete(self._configuration())
        self.go_down()

    def allow(self):
        self._behave((), (), None)

    def reject_deletes(self, *names, message=MESSAGE):
        self._behave(("DELETE",), names, message)

    def reject_writes(self, *names, message=MESSAGE):
        self._behave(("CREATE", "UPDATE"), names, message)

    def reject_real_writes(self, *names):
        """Lets the dry run pass, so that an apply gets half done."""
        self.reject_writes(*names)
        self._allows_dry_runs = True

    def hang(self, *names, operations=("CREATE", "UPDATE", "DELETE")):
        """Holds requests until the next change of behaviour, and then allows them."""
        self._behave(operations, names, None)

    def hang_real_writes(self, *names):
        self.hang(*names)
        self._allows_dry_runs = True

    def go_down(self):
        """Refuses connections until the next change of behaviour."""
        self._released.set()
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def review(self, request):
        operations, names, refusal, released = self._behaviour
        self.requests.append(request)
        verdict = {"uid": request["uid"], "allowed": True}
        if request["operation"] not in operations or (names and request.get("name") not in names):
            return verdict
        if request.get("dryRun") and self._allows_dry_runs:
            return verdict
        if refusal is None:
            released.wait()
            return verdict
        return verdict | {"allowed": False, "status": {"code": 403, "message": refusal}}

    def _behave(self, operations, names, refusal):
        previous, self._released = self._released, threading.Event()
        self._behaviour = (operations, names, refusal, self._released)
        self._allows_dry_runs = False
        previous.set()
        self._server = self._server or self._serve()

    def _serve(self):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self._certificate, self._key)
        server = ThreadingHTTPServer((HOST, self._port), _Handler)
        server.socket = tls.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
        server.socket.listen(128)
        server.webhook = self
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        return server

    def _is_called(self):
        self._cluster.create(config_map(_PROBE, self._namespace), dryRun="All")
        return self.requests

    def _configuration(self):
        operations = ["CREATE", "UPDATE", "DELETE"]
        webhook = {
            "name": NAME,
            "clientConfig": {
                "url": f"https://{HOST}:{self._port}/",
                "caBundle": base64.b64encode(self._certificate.read_bytes()).decode(),
            },
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self._namespace}},
            "rules": [
                {
                    "apiGroups": [group],
                    "apiVersions": ["v1"],
                    "resources": resources,
                    "operations": operations,
                }
                for group, resources in _GUARDED.items()
            ],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
            "timeoutSeconds": self._timeout_seconds,
        }
        kind = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
        return manifest(*kind, f"guard-{self._namespace}", webhooks=[webhook])


class _Handler(BaseHTTPRequestHandler):
    """Speaks HTTP/1.0, so that no open connection outlives `go_down`."""

    def handle(self):
        # The API server hangs up on a request that is held too long.
        with suppress(OSError):
            super().handle()

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        review["response"] = self.server.webhook.review(review.pop("request"))
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """Keeps the tests' output clean."""
