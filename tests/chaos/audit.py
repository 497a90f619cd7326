"""Judges all that the ledger saw between two quiet points. No later repair excuses a finding."""

import math
from collections import Counter, defaultdict

from tests.chaos.model import EDITED, Confirmation
from tests.chaos.values import ValueAudit


class Audit:
    def __init__(self, world):
        self._world = world
        self._writes = defaultdict(list)
        self._values = ValueAudit(world)
        self._highest_revision = {}
        self._reported = {}
        self._children_going_at = {}
        self._tally = Counter()

    def take_tally(self):
        taken, self._tally = self._tally, Counter()
        return taken + self._values.take_tally()

    def findings(self, entries):
        """What is wrong, in words. The ledger must have caught up with the cluster."""
        instances, found = self._world.by_uid(), []
        for write in entries.writes:
            self._writes[write.ref].append(write)
            if write.ref.kind == "TemplateInstance":
                self._children_going_at.setdefault(write.uid, math.inf)
            found += self._values.judge(write, instances.get(write.owner))
            found += self._step_back(write)
        for write in entries.writes:
            instance = instances.get(write.owner)
            if instance and instance.uid == write.owner and write.watched:
                found += self._out_of_turn(write, instance)
        for report in entries.reports:
            if instance := instances.get(report.uid):
                found += (f"{instance} {text}" for text in self._false_report(report, instance))
        for deletion in entries.deletions:
            if deletion.ref.kind == "TemplateInstance":
                self._children_going_at[deletion.uid] = deletion.earliest
        for deletion in entries.deletions:
            if deletion.uid not in self._world.deleted_by_hand:
                found += self._wrongful(deletion, instances.get(deletion.owner))
                found += self._unapproved(deletion, instances.get(deletion.owner))
        return found

    def _out_of_turn(self, write, instance):
        """A new revision waits for the instance's dependency, and its anchor for the child."""
        published = [
            (moment, version)
            for moment, version in instance.template.generations.values()
            if str(version.revision) == write.content.revision
        ]
        if not published:
            return
        (published_at, version), said = published[0], f"{write.ref} was written at {write.moment}"
        for namespace, since, until in self._world.base_outages if instance.depends_on_base else ():
            if namespace == instance.namespace and since < published_at < until:
                self._tally["writes that had to wait for a dependency"] += 1
                if write.moment < until:
                    yield f"{said}, while its dependency was failing"
        is_gated = write.ref == instance.anchor and version.has_waves and "sub" in version.parts
        if is_gated and not instance.former_uids:
            self._tally["writes that had to wait for a wave"] += 1
            leaves = self._writes[instance.ref("ConfigMap", "sub-leaf")]
            # One that a list found may hide earlier ones.
            before = [each for each in leaves if each.moment < write.moment or not each.watched]
            if not any(int(each.content.revision) >= version.revision for each in before):
                yield f"{said}, before the child in an earlier wave had applied its revision"

    def _step_back(self, write):
        if (write.content.revision or "").isdecimal() and not write.ref.is_leaf:
            revision = int(write.content.revision)
            highest = self._highest_revision.get(write.uid, 0)
            self._highest_revision[write.uid] = max(revision, highest)
            if revision < highest:
                yield f"{write.ref} went from revision {highest} to {revision} at {write.moment}"

    def _false_report(self, report, instance):
        """The first Ready for a pair of generations must be true, and binds the operator."""
        pair = report.generation, report.template_generation
        before = self._reported.get(report.uid, (0, 0))
        self._reported[report.uid] = pair
        if report.template_generation < before[1]:
            yield f"was Ready on a stale generation at {report.moment}: {pair} after {before}"
        if pair == before:
            return
        changed_at, count = instance.generations[report.generation]
        published = instance.template.generations  # A deletion adds one, with the same text.
        published_at, version = published[min(report.template_generation, max(published))]
        instance.confirmations.append(Confirmation(max(changed_at, published_at), report.moment))
        writes = self._writes[instance.anchor]
        later = [write for write in writes if write.moment > report.moment]
        if later and not later[0].watched:
            return
        held = writes[-len(later) - 1].content if len(writes) > len(later) else None
        if held is None or (held.revision != EDITED and not _is_of(held, version, count)):
            yield (
                f"was Ready at {report.moment} for revision {version.revision} and count {count},"
                f" while its anchor held {held}"
            )

    def _unapproved(self, deletion, instance):
        """What may hold data goes only with its instance, or after an approval that listed it."""
        if not (instance and deletion.ref.needs_consent) or instance.deleted_at < deletion.deleted:
            return
        self._tally["prunes that needed an approval"] += 1
        if not any(
            deletion.ref in each.refs and deletion.created < each.at < deletion.deleted
            for each in instance.approvals
        ):
            yield f"{deletion.ref} was deleted at {deletion.deleted}, without consent"

    def _wrongful(self, deletion, instance):
        """An object may go only if it was unwanted at a moment that the operator may act on."""
        ref, said = deletion.ref, f"{deletion.ref} was deleted at {deletion.deleted}"
        if ref.is_leaf:
            if self._children_going_at.get(deletion.owner, 0) > deletion.deleted:
                yield f"{said}, though the child that rendered it was not"
        elif ref in self._world.bystanders or ref.is_keepsake or instance is None:
            yield f"{said}, and was not the operator's to delete"
        elif instance.wanted_throughout(ref, deletion.created, deletion.deleted):
            yield f"{said}, though {instance} wanted it all its life"
        else:
            binding = [
                each.since
                for each in instance.confirmations
                if each.at < deletion.earliest and each.only in (None, ref)
            ]
            if binding and instance.wanted_throughout(ref, max(binding) + 1, deletion.deleted):
                yield f"{said}, though {instance} had wanted it back since {max(binding)}"


def _is_of(content, version, count):
    """A step that has been overtaken may report less than it finds, but never more."""
    if int(content.revision) != version.revision:
        return int(content.revision) > version.revision
    return content.inputs.startswith(f"{count}/")
