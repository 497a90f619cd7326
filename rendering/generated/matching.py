"""Pairs the calls of a render with recorded ones, so that each field keeps its value.

Two calls are a pair if they have the same function and arguments and reach the same field.
Their order decides nothing as long as a field, or the text around a value, tells them apart.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from rendering.generated.memory import NAMED, NOW, Call, Memory, Place
from rendering.generated.texts import common_start


class _Claim(NamedTuple):
    """Calls with equal claims can be told apart only by their order."""

    place: Place
    is_own: bool
    """No field of the call is reached by fewer other calls."""
    is_only: bool
    """The call reaches no other field."""
    site: str


_Claims = dict[Hashable, dict[_Claim, deque[Call]]]


def match(memory: Memory, calls: Sequence[Call], *, is_edit: bool) -> dict[Call, Call]:
    """For each of `calls` that has one, the recorded call whose value it is to take.

    `is_edit` says that the template's text has changed, and not only what it is given.
    """
    pairs: dict[Call, Call] = {}
    for recorded in (memory.calls, memory.retired):
        for at_home in (True, False):
            for exactly in (True, False):
                _pair_by_fields(recorded, calls, pairs, at_home=at_home, exactly=exactly)
    _pair_by_site(memory.calls, calls, pairs)
    if is_edit:
        _pair_by_variable(memory.calls, calls, pairs)
    return pairs


def _pair_by_fields(
    recorded: Sequence[Call],
    calls: Sequence[Call],
    pairs: dict[Call, Call],
    *,
    at_home: bool,
    exactly: bool,
) -> None:
    taken = set(pairs.values())
    olds = _claims([c for c in recorded if c not in taken], exactly, only_home=at_home)
    news = _claims([c for c in calls if c not in pairs], exactly, only_home=False)
    candidates = [
        (_likeness(old, new), old_calls, new_calls)
        for key, claims in news.items()
        for new, new_calls in claims.items()
        for old, old_calls in olds.get(key, {}).items()
        if _is_telling(old, new)
    ]
    for _, old_calls, new_calls in sorted(candidates, key=lambda each: each[0], reverse=True):
        while old_calls and new_calls:
            if old_calls[0] in taken:
                old_calls.popleft()
            elif new_calls[0] in pairs:
                new_calls.popleft()
            else:
                pairs[new_calls[0]] = old_calls[0]
                taken.add(old_calls[0])


def _claims(calls: Sequence[Call], exactly: bool, *, only_home: bool) -> _Claims:
    """Groups the calls by what a partner must have in common with them."""
    claims: _Claims = defaultdict(lambda: defaultdict(deque))
    for call in calls:
        fewest = min((place.sharers for place in call.places), default=0)
        for place in call.places:
            if place.field in call.home or not only_home:
                key = call.function, call.arguments, place if exactly else place.field
                claim = _Claim(place, place.sharers == fewest, len(call.places) == 1, call.site)
                claims[key][claim].append(call)
    return claims


def _is_telling(old: _Claim, new: _Claim) -> bool:
    """A checksum over many values must not hand a dropped tenant's password to a new tenant."""
    if (old.is_own and new.is_own) or old.is_only or new.is_only:
        return True
    return (old.is_own or new.is_own) and old.place.sharers == new.place.sharers


def _likeness(old: _Claim, new: _Claim) -> tuple[float, ...]:
    return (
        old.is_own + new.is_own,
        len(set(old.place.siblings) & set(new.place.siblings)),
        # This ranks only a mismatch, so that a long preamble gives no field an edge over another.
        old.place.before == new.place.before
        or common_start(old.place.before[::-1], new.place.before[::-1]) / 1000,
        old.place.after == new.place.after or common_start(old.place.after, new.place.after) / 1000,
        old.site == new.site,
    )


def _pair_by_site(recorded: Sequence[Call], calls: Sequence[Call], pairs: dict[Call, Call]) -> None:
    """Pairs the time, which is one for a whole render, and calls that reach no field."""
    waiting: dict[Hashable, deque[Call]] = defaultdict(deque)
    for key, call in _placeless(recorded, set(pairs.values())):
        waiting[key].append(call)
    for key, call in _placeless(calls, set(pairs)):
        if waiting[key]:
            pairs[call] = waiting[key].popleft()


def _pair_by_variable(
    recorded: Sequence[Call], calls: Sequence[Call], pairs: dict[Call, Call]
) -> None:
    """Lets a variable keep its value when an edit renames or replaces all of its fields.

    One that is set in a loop over several objects is left out, since nothing tells which is which.
    """
    olds, taken = _by_variable(recorded), set(pairs.values())
    for key, news in _by_variable(calls).items():
        if key in olds and taken.isdisjoint(olds[key]) and pairs.keys().isdisjoint(news):
            pairs.update(zip(news, olds[key], strict=False))


def _by_variable(calls: Sequence[Call]) -> dict[Hashable, list[Call]]:
    groups: dict[Hashable, list[Call]] = defaultdict(list)
    for call in (call for call in calls if call.site.startswith(NAMED)):
        groups[call.function, call.arguments, call.site].append(call)
    fields = {
        key: {tuple(p.field for p in c.places) for c in group} for key, group in groups.items()
    }
    return {key: group for key, group in groups.items() if len(fields[key]) == 1}


def _placeless(calls: Sequence[Call], paired: set[Call]) -> Iterator[tuple[Hashable, Call]]:
    for call in calls:
        if call not in paired and (call.function == NOW or not call.places):
            yield (call.function, call.arguments, call.function == NOW or call.site), call
