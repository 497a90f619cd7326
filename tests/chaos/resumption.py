"""Measures how long the work of a killed worker lies still."""

import time

from tests.support.manifests import config_map, instance, manifest, template
from tests.support.webhook import Webhook

_NAMESPACE = "resumption"
_SIZES = {"local": 1, "regular": 52}
_PATIENCE = 120


def seconds_to_resume(cluster, workers, directory):
    """By kind of activity: from the SIGKILL of all workers to the apply's next request."""
    cluster.apply(manifest("v1", "Namespace", _NAMESPACE))
    made = []
    with Webhook(cluster, _NAMESPACE, directory, timeout_seconds=30) as webhook:
        webhook.hang()
        # The local one last, as it would soon give up and become a regular one.
        for name, size in reversed(_SIZES.items()):
            objects = [config_map(f"{name}-{index}") for index in range(size)]
            made.append(cluster.apply(template(name, _NAMESPACE, *objects)))
            made.append(cluster.apply(instance(name, _NAMESPACE, name)))
            cluster.wait_for(lambda name=name: name in _at_work(webhook), _PATIENCE)
        killed_at = time.monotonic()
        for worker in workers:
            worker.kill()
        webhook.allow()
        webhook.requests.clear()
        for worker in workers:
            worker.start(wait=False)
        seconds = _time_first_requests(cluster, webhook, killed_at)
    for obj in made:
        cluster.delete(obj)
    for obj in made:
        cluster.wait_gone(obj, timeout=_PATIENCE)
    return seconds


def _time_first_requests(cluster, webhook, since):
    seconds = {}

    def all_resumed():
        for name in _at_work(webhook):
            seconds.setdefault(name, time.monotonic() - since)
        return seconds.keys() >= _SIZES.keys()

    cluster.wait_for(all_resumed, _PATIENCE)
    return seconds


def _at_work(webhook):
    return {request["name"].partition("-")[0] for request in webhook.requests} & _SIZES.keys()
