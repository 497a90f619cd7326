"""An instance with a generated password, and the things that happen to it."""

import base64
import hashlib

from tests.cluster.support import look_again, saved_parts, touch
from tests.support.manifests import deployment, manifest, secret, stream

DECLARATION = "{{ $p := randAlphaNum 20 }}"
CHARACTERS = "{% for _ in range(20) %}{{ 'abcdefgh23456789' | random }}{% endfor %}"


def pods_with(name="web", **annotations):
    web = deployment(name)
    web["spec"]["template"]["metadata"]["annotations"] = annotations
    return web


def program(*more, engine="gotemplate", **stamps):
    """A password in the Secret `login`, with its checksum on the Pods of `web`."""
    declaration, value, digest = {
        "gotemplate": (DECLARATION, "{{ $p }}", "{{ sha256sum $p }}"),
        "jinja2": (f"{{% set p %}}{CHARACTERS}{{% endset %}}", "{{ p }}", "{{ p | sha256 }}"),
    }[engine]
    objects = secret("login", data={"password": value}), pods_with(checksum=digest, **stamps)
    return f"{declaration}\n{stream(*more, *objects)}"


class Login:
    def __init__(self, team, workflows, cli):
        self._team = team
        self._cluster = team.cluster
        self._workflows = workflows
        self._cli = cli

    @property
    def app(self):
        return self._team.get("TemplateInstance", "app")

    def secret(self, name="login"):
        data = self._team.get("Secret", name)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def pod_annotations(self):
        return self._team.get("Deployment", "web")["spec"]["template"]["metadata"]["annotations"]

    def password(self):
        """The password, which must agree with its checksum."""
        password = self.secret()["password"]
        assert self.pod_annotations()["checksum"] == hashlib.sha256(password.encode()).hexdigest()
        return password

    def after(self, change):
        look_again(self._cluster, self._workflows, self.app, change)
        return self._cluster.wait_ready(self.app)

    def reconcile(self):
        self.after(lambda: touch(self._cluster, self.app))

    def label(self):
        self.after(lambda: self._cluster.patch(self.app, {"metadata": {"labels": {"a": "b"}}}))

    def label_namespace(self, value):
        home = manifest("v1", "Namespace", self._team.namespace)
        self.after(lambda: self._cluster.patch(home, {"metadata": {"labels": {"a": value}}}))

    def lose_record(self):
        self._workflows.wait_idle(self.app)
        [saved] = saved_parts(self._cluster, self.app)
        self._cluster.delete(saved)

    def try_rotate(self, *flags):
        return self._cli("rotate", "app", "-n", self._team.namespace, *flags)

    def rotate(self, *flags):
        result = self.try_rotate("--wait", *flags)
        assert result.code == 0, result.out + result.err
        return result

    def rotate_in_one_pass_with(self, change, *flags):
        self._cluster.patch(self.app, {"spec": {"suspend": True}})
        self._workflows.wait_idle(self.app)
        change()
        assert self.try_rotate(*flags).code == 0
        self._cluster.wait_ready(self._cluster.patch(self.app, {"spec": {"suspend": False}}))
