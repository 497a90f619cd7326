"""Words a rollout's notice for Slack and Mattermost, and for programs."""

from crds.base import Json
from crds.names import SET_KIND
from crds.refs import Subject
from crds.rollout import REFUSED, Phase
from rollouts.ledger import Notice

# Slack reads mentions and links between angle brackets, even in a block of code. Mattermost reads
# none in such a block, which only a backtick can end.
_INERT = str.maketrans({"<": "\u2039", ">": "\u203a", "`": "'", "@": "@\u200b"})
_VERBS = {
    Phase.WAITING_FOR_APPROVAL: "approve",
    Phase.WAITING_FOR_WINDOW: "approve --now",
    Phase.PAUSED: "resume",
    **dict.fromkeys(REFUSED, "retry"),
}


def message_for(kind: str, subject: Subject, notice: Notice) -> Json:
    name, verb = "set/" * (kind == SET_KIND) + subject.name, _VERBS.get(Phase(notice.phase))
    command = f"template-operator rollout {verb or 'status'} {name} -n {subject.namespace}"
    if verb and verb.startswith("approve"):
        command += f" --revision {notice.revision}"
    lines = [
        f"{kind} `{subject}`, revision {notice.revision}: {notice.phase}",
        f"```\n{notice.message.translate(_INERT)}\n```",
        f"`{command}`",
    ]
    about = {"kind": kind, "namespace": subject.namespace, "name": subject.name}
    facts = notice.model_dump(mode="json", exclude={"secret"})
    return {"text": "\n".join(lines), **about, **facts, "command": command}
