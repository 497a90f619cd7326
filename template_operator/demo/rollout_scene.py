"""A broken image stops at the canary and is rolled back, and its fix goes out to the fleet."""

import json
from typing import Any

from crds.names import API_VERSION, INSTANCE_KIND
from template_operator.demo.stage import Stage, manifest
from template_operator.errors import CommandError

_STORES = [f"store-{number:02}" for number in range(1, 13)]
_WATCH = "rollout status checkout --watch"


def rollout(stage: Stage) -> None:
    stage.title("6. A bad revision stops at the canary, and its fix rolls out")
    stage.say(
        f"This Template has a rollout, and {len(_STORES)} instances. Real controllers write the"
        " Deployments' status, but the node is simulated: nothing really runs, and an image with"
        " `broken` in its name crashes."
    )
    stage.show(manifest("fleet"))
    with stage.simulated_nodes():
        stage.quietly("apply -f -", manifest("fleet"))
        stage.quietly("apply -f -", "\n".join(map(_instance, _STORES)))
        stage.wait("the fleet to be healthy", lambda: _is_healthy(stage))

        stage.say("The next version of the image comes up, and then crashes again and again:")
        stage.run("apply -f -", _with_image("1.1-broken"))
        stage.run_ours(_WATCH, exits_with=1)
        touched = [
            each["metadata"]["name"]
            for each in _deployments(stage)
            if each["metadata"]["generation"] > 1
        ]
        if touched != _STORES[:1]:
            raise CommandError(f"the broken image reached {', '.join(touched)}")
        stage.say("No Deployment but the canary's was touched. Now the fix:")
        stage.run("apply -f -", _with_image("1.2"))
        stage.run_ours(_WATCH)
        stage.run_ours("rollout history checkout")


def _instance(name: str) -> str:
    metadata = {"name": name, "labels": {"tier": "canary" if name == _STORES[0] else "standard"}}
    spec = {"templateRef": {"name": "checkout"}}
    return json.dumps(
        {"apiVersion": API_VERSION, "kind": INSTANCE_KIND, "metadata": metadata, "spec": spec}
    )


def _with_image(tag: str) -> str:
    return manifest("fleet").replace("checkout:1.0", f"checkout:{tag}")


def _deployments(stage: Stage) -> list[Any]:
    return list(stage.get("deployments")["items"])


def _is_healthy(stage: Stage) -> bool:
    statuses = [each.get("status", {}) for each in stage.get("templateinstances")["items"]]
    return [each.get("gate") for each in statuses] == [{"state": "Passed"}] * len(_STORES)
