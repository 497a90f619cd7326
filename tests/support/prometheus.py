"""A real Prometheus on loopback."""

import json
import ssl
from contextlib import suppress

import bcrypt
import urllib3

from template_operator.stack.certificates import write_serving_certificate
from template_operator.stack.loopback import HOST, free_port
from template_operator.stack.process import Process
from template_operator.tools import Build, install

LOGIN = {"username": "reader", "password": "of metrics"}


def program():
    return install(Build("prometheus", "2.34.0", "prometheus"))


class Prometheus:
    """A context manager. `config` is that of its file. If `guarded`, it has TLS and a login."""

    def __init__(self, folder, guarded=False, **config):
        self._folder, self._port = folder / "prometheus", free_port()
        self._folder.mkdir()
        self.url = f"http{'s' * guarded}://{HOST}:{self._port}"
        self.certificate = self._folder / "tls.crt"
        self._process = Process("prometheus", self._folder / "log")
        often = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        (self._folder / "config").write_text(json.dumps({"global": often} | config))
        web = {}
        if guarded:
            write_serving_certificate(self.certificate, key := self._folder / "tls.key")
            hashed = bcrypt.hashpw(LOGIN["password"].encode(), bcrypt.gensalt(4)).decode()
            web["tls_server_config"] = {"cert_file": str(self.certificate), "key_file": str(key)}
            web["basic_auth_users"] = {LOGIN["username"]: hashed}
        (self._folder / "web").write_text(json.dumps(web))
        trust = ssl.create_default_context(cafile=self.certificate if guarded else None)
        login = urllib3.make_headers(basic_auth=":".join(LOGIN.values()))
        self._http = urllib3.PoolManager(ssl_context=trust, headers=login, retries=False)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        flags = {
            "config.file": self._folder / "config",
            "web.config.file": self._folder / "web",
            "storage.tsdb.path": self._folder / "data",
            "web.listen-address": f"{HOST}:{self._port}",
        }
        self._process.start([program(), *(f"--{key}={value}" for key, value in flags.items())])
        self._process.wait_until(self._is_ready)
        return self

    def stop(self):
        self._process.stop()

    def query(self, expression):
        answer = self._http.request("GET", f"{self.url}/api/v1/query", fields={"query": expression})
        assert answer.status == 200, answer.data
        return answer.json()["data"]["result"]

    def _is_ready(self):
        with suppress(urllib3.exceptions.HTTPError):
            return self._http.request("GET", f"{self.url}/-/ready").status == 200
        return False
