"""The previews as text or JSON. What can't be undone comes first."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from crds.base import Json
from crds.names import SET_KIND
from template_operator.inspection.stuck_report import ref_json
from template_operator.preview.effects import Effect, Verb
from template_operator.preview.instance import Preview
from template_operator.terminal import counted

_NAMED = 5
_ESTIMATE = (
    "Estimate: made with read-only rights, so without the API server's validation, defaults and"
    " admission."
)


def as_json(previews: list[Preview], *, is_estimate: bool = False) -> Json:
    items = [_preview_json(preview) for preview in previews]
    return {"estimate": True, "items": items} if is_estimate else {"items": items}


def as_lines(
    previews: list[Preview], *, is_estimate: bool = False, is_summary: bool = False
) -> Iterator[str]:
    if is_estimate:
        yield _ESTIMATE
    effects = _in_order(previews)
    yield from _counts(effects) if is_summary else _grouped(effects)
    if effects:
        yield ""
    for preview in previews:
        if preview.message:
            yield _remark(preview)
        if preview.unseen:
            unseen = ", ".join(map(str, preview.unseen))
            yield f"instance {preview.subject} is estimated without reading {unseen}"
    verbs = [effect.verb for _, effect in effects]
    counts = [f"{verbs.count(verb)} to {verb}" for verb in Verb if verb in verbs]
    if failing := sum(preview.fails for preview in previews):
        counts.append(f"{failing} would fail")
    sets = sum(preview.noun == "set" for preview in previews)
    seen = f"{counted(sets, 'set')} and " * bool(sets) + counted(len(previews) - sets, "instance")
    summary = f"{seen}: {', '.join(counts) or 'no differences'}"
    yield summary + " (estimate)" * is_estimate


def _counts(effects: list[tuple[Preview, Effect]]) -> Iterator[str]:
    counts = Counter((effect.verb, effect.ref.kind) for _, effect in effects)
    return (f"{verb} {count} {kind}" for (verb, kind), count in counts.items())


def _grouped(effects: list[tuple[Preview, Effect]]) -> Iterator[str]:
    """Objects with the same change share one hunk, which is that of the first."""
    groups: dict[object, list[tuple[Preview, Effect]]] = defaultdict(list)
    for position, (preview, effect) in enumerate(effects):
        groups[_likeness(effect) or position].append((preview, effect))
    for group in groups.values():
        for preview, effect in group[:_NAMED]:
            via = f"via {preview.via}" if preview.via else ""
            wave = "" if effect.wave is None else f"wave {effect.wave}"
            note = "".join(f"; {part}" for part in (via, wave, effect.note) if part)
            yield f"{effect.verb} {effect.ref} ({preview.noun} {preview.subject}{note})"
        if len(group) > _NAMED:
            yield f"and {len(group) - _NAMED} more with the same change"
        yield from group[0][1].diff


def _likeness(effect: Effect) -> tuple[object, ...] | None:
    """Of an unchanged line only the key counts. What can't be undone is always named."""
    if effect.verb not in (Verb.CREATE, Verb.CHANGE) or not effect.diff:
        return None
    lines = (line for line in effect.diff if not line.startswith("@@"))
    shape = (line.partition(":")[0] if line.startswith(" ") else line for line in lines)
    return effect.verb, effect.ref.group_kind, effect.note, *shape


def _preview_json(preview: Preview) -> Json:
    item: Json = {
        "namespace": preview.subject.namespace,
        "name": preview.subject.name,
        "fails": preview.fails,
        "reason": preview.reason or None,
        "message": preview.message or None,
        "objects": [_effect_json(effect) for _, effect in _in_order([preview])],
    }
    if preview.noun == "set":
        item["kind"] = SET_KIND
    if preview.via:
        item["via"] = {"namespace": preview.via.namespace, "name": preview.via.name}
    if preview.unseen:
        item["unreadable"] = list(map(ref_json, preview.unseen))
    return item


def _in_order(previews: list[Preview]) -> list[tuple[Preview, Effect]]:
    effects = [(preview, effect) for preview in previews for effect in preview.effects]
    return sorted(effects, key=lambda pair: list(Verb).index(pair[1].verb))


def _remark(preview: Preview) -> str:
    about = f"{preview.noun} {preview.subject}"
    if preview.fails:
        return f"{about} would fail with {preview.reason}: {preview.message}"
    if preview.reason:
        return f"{about} is {preview.reason.lower()}: {preview.message}"
    return f"{about} {preview.message}"


def _effect_json(effect: Effect) -> Json:
    details = {"note": effect.note or None, "diff": "\n".join(effect.diff) or None}
    wave = {} if effect.wave is None else {"wave": effect.wave}
    return {"action": effect.verb} | ref_json(effect.ref) | wave | details
