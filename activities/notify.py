"""This step makes one attempt to post a rollout's notice to a webhook."""

from activities.outbound.calls import CallFailed, post, read_secret
from activities.runtime.contracts.rollouts import Notification
from activities.runtime.toolbox import Toolbox
from activities.store.events import announce
from crds.names import API_VERSION

_ATTEMPTS_UNTIL_AN_EVENT = 3


async def notify(tools: Toolbox, notification: Notification) -> str:
    """Returns why it failed, or an empty string."""
    subject, name = notification.subject, notification.secret
    try:
        secret = await read_secret(tools, subject.namespace, name)
        if not secret.get("address"):
            raise CallFailed("the Secret has no value for the key address")
        await post(tools, subject.namespace, secret["address"], secret, json=notification.body)
    except CallFailed as failure:
        if notification.attempt == _ATTEMPTS_UNTIL_AN_EVENT:
            metadata = {"namespace": subject.namespace, "name": subject.name, "uid": subject.uid}
            about = {"apiVersion": API_VERSION, "kind": notification.kind, "metadata": metadata}
            said = f"{notification.body['phase']} can't be posted to {name}: {failure}."
            await announce(tools.kube, about, "NotificationFailed", said, warning=True)
        return str(failure)
    return ""
