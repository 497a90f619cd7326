"""Judges each write of a generated value."""

from collections import Counter

from tests.chaos.model import CREATED_ONCE, EDITED


class ValueAudit:
    """A Go template's value changes only on `rotate`. A chart's also does with its Content."""

    def __init__(self, world):
        self._world = world
        self._last = {}
        self._homes = {}
        self._tally = Counter()

    def take_tally(self):
        taken, self._tally = self._tally, Counter()
        return taken

    def judge(self, write, instance):
        """What is wrong with the write, in words. An object's writes must come in order."""
        if write.generated is None or write.content.revision == EDITED or instance is None:
            return
        said = f"{write.ref} at {write.moment}"
        if (home := self._homes.setdefault(write.generated, write.ref)) != write.ref:
            yield f"{said} got the generated value of {home}"
        # A restored instance keeps the serial, and a new one of the same name does not.
        key = instance.serial, write.ref
        last, self._last[key] = self._last.get(key), write
        if last is None or (
            write.uid != last.uid and self._may_start_afresh(last, write, instance)
        ):
            return
        is_kept, values = write.generated == last.generated, instance.values
        if write.content == CREATED_ONCE:
            if not is_kept:
                yield f"{said} got a new generated value, though it is CreateOnly"
        elif not is_kept:
            self._tally["generated values renewed"] += 1
            if not _take_renewal(instance, write.moment):
                yield f"{said} got a new generated value, which nobody asked for"
        elif not instance.template.is_chart:
            self._tally["generated values kept through a change"] += 1
        elif write.content != last.content and not (values.record_lost or values.was_dropped):
            yield f"{said} kept its generated value, though its chart or values changed"

    def _may_start_afresh(self, last, write, instance):
        """Whether an object that is made again may have another value than its predecessor."""
        if write.uid in self._world.restored or last.uid not in self._world.deleted_by_hand:
            return True
        # Each upgrade of a chart draws a value that a CreateOnly object gets only now.
        is_drawn_anew = instance.template.is_chart and write.content == CREATED_ONCE
        return is_drawn_anew or write.ref not in instance.values.remembered


def _take_renewal(instance, moment):
    renewals = instance.values.renewals
    if due := [each for each in renewals if each < moment]:
        renewals.remove(due[0])
    return bool(due)
