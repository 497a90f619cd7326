"""Keeps the content of each of a Template's revisions in a Secret in the operator's namespace.

A ControllerRevision beside the Template holds an encrypted copy, for restores and for the commands
of those who may not read that namespace. Whatever is read is checked against the revision's digest.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import structlog

from activities.runtime.failure import Superseded, is_outage
from activities.runtime.toolbox import Toolbox
from activities.store.ledger import LedgerStore
from activities.store.packed_secret import PackedSecret
from activities.store.revision_copies import RevisionCopies
from crds import names
from crds.base import Json
from crds.refs import Subject
from crds.rollout import RevisionStatus, content_digest, content_in
from crds.template import Template
from kube.client import Selection
from kube.errors import Forbidden, KubeError, NotFound
from rollouts.ledger import Ledger

log = structlog.get_logger()


async def read_content(tools: Toolbox, template: Subject, digest: str, key: str) -> Json | None:
    """Returns None if the content is lost. `key` is that of the copies. Raises KubeError."""
    content = tools.contents.get(digest) or await _secret(tools, template, digest).read()
    if content is None or content_digest(content) != digest:
        content = await RevisionCopies(tools.kube, template, key).read(digest)
    if content is not None:
        tools.contents[digest] = content
    return content


async def save_content(tools: Toolbox, template: Subject, content: Json) -> None:
    """Raises KubeError."""
    secret = _secret(tools, template, content_digest(content))
    if await secret.read() != content:
        await secret.write(content)


async def keep_copies(tools: Toolbox, template: Subject, kind: str, ledger: Ledger) -> None:
    """Gives each kept revision an encrypted copy, in place of any plain one.

    No rollout needs a copy, so only an outage is raised.
    """
    copies = RevisionCopies(tools.kube, template, ledger.revision_key)
    for revision in ledger.revisions:
        with _warning("can't copy a revision, so it can't be shown or undone"):
            if await copies.is_up_to_date(revision.digest):
                continue
            if content := await read_content(tools, template, revision.digest, ledger.revision_key):
                # After a restore the plain copy is the only one, so it goes once the Secret exists.
                # It goes before the new copy comes, which may need its room in a quota.
                await save_content(tools, template, content)
                with _warning("can't delete the unencrypted copy of a revision"):
                    await copies.discard_plain(revision.digest)
                await copies.write(revision.revision, content, kind)


async def discard_stray_copies(tools: Toolbox, template: Subject, ledger: Ledger) -> None:
    """Deletes the plain copies of revisions that the ledger no longer lists."""
    with _warning("can't look for unencrypted copies of revisions"):
        copies = RevisionCopies(tools.kube, template, ledger.revision_key)
        await copies.discard_plain_except(each.digest for each in ledger.revisions)


async def discard_contents(
    tools: Toolbox, template: Subject, dropped: list[RevisionStatus], ledger: Ledger, key: str
) -> None:
    for digest in {each.digest for each in dropped} - {each.digest for each in ledger.revisions}:
        await _secret(tools, template, digest).discard()
        with suppress(KubeError):
            await RevisionCopies(tools.kube, template, key).discard(digest)


async def discard_all(tools: Toolbox, template: Subject) -> None:
    """The copies go with the Template, by the garbage collector."""
    if not tools.namespace:
        return
    labels = f"{names.REVISIONS_LABEL}={template.uid}"
    with suppress(Forbidden):
        selection = Selection("v1", "Secret", tools.namespace, labels, metadata_only=True)
        for secret in await tools.kube.list(selection):
            with suppress(NotFound):
                await tools.kube.delete(secret)


async def keep_baseline(tools: Toolbox, template: Template) -> None:
    """Keeps the content that an instance has just applied, in case the next edit adds a rollout.

    Nothing waits for that but an outage, which is raised.
    """
    metadata, has_rollout = template.metadata, template.spec.rollout is not None
    if not tools.namespace or (has_rollout and template.status.rollout):
        return
    # A restore of etcd can bring a generation back with other content.
    edition = metadata.generation, template.spec.content_mark
    if tools.kept_baselines.get(metadata.uid) == edition:
        return
    with _warning("can't keep the Template's content"):
        await _replace_ledger(
            tools,
            template,
            lambda old: old is None or (not has_rollout and old.generation < metadata.generation),
        )
    tools.kept_baselines[metadata.uid] = edition


async def discard_revisions(tools: Toolbox, template: Template) -> None:
    """Drops the revisions of a Template that no longer has a rollout. Raises only an outage."""
    generation = template.metadata.generation
    with _warning("can't discard the Template's revisions"):
        await _replace_ledger(
            tools, template, lambda old: bool(old and old.revisions and old.generation < generation)
        )


async def _replace_ledger(
    tools: Toolbox, template: Template, is_due: Callable[[Ledger | None], bool]
) -> None:
    content = content_in(template.spec.model_dump(mode="json", exclude_unset=True))
    await reset_ledger(tools, template.subject, template.metadata.generation, content, is_due)


async def reset_ledger(
    tools: Toolbox,
    subject: Subject,
    generation: int,
    content: Json,
    is_due: Callable[[Ledger | None], bool],
) -> None:
    """The new ledger has only this content, as its baseline. Raises KubeError."""
    store = LedgerStore(tools, subject)
    if is_due(old := await store.load()):
        last = old.last_number if old else 0
        new = Ledger(generation=generation, baseline=content, last_number=last)
        with suppress(Superseded):  # Another step has most likely saved the same content.
            await store.save(new)
            if old:
                await discard_contents(tools, subject, [*old.revisions], new, old.revision_key)


def _secret(tools: Toolbox, template: Subject, digest: str) -> PackedSecret:
    name = names.revisions_name(template.uid, digest)
    return PackedSecret(tools, name, names.REVISIONS_LABEL, template)


@contextmanager
def _warning(consequence: str) -> Iterator[None]:
    """Logs a refusal and goes on. An outage is raised, so that the step is retried."""
    try:
        yield
    except KubeError as error:
        if is_outage(error):
            raise
        log.warning(consequence, error=str(error))
