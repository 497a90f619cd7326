"""Makes a small chart and a sequence of its versions from a seed, and judges a comparison of it."""

import random
from collections import Counter
from dataclasses import dataclass

from tests.charts.support import HOOK, hook
from tests.cluster.support import widget_definition
from tests.support.manifests import config_map, job, manifest, secret, stream

KINDS = ("ConfigMap", "Secret", "ServiceAccount", "Job", "CustomResourceDefinition")
HOOK_KINDS = KINDS[:-1]

_PHASES = ("install", "upgrade", "delete", "rollback")
_EVENTS = [*(f"{when}-{phase}" for phase in _PHASES for when in ("pre", "post")), "test"]
_EVENT_WEIGHTS = [4, 4, 4, 4, 2, 2, 1, 1, 1]
_POLICIES = {
    None: 5,
    "before-hook-creation": 3,
    "hook-succeeded": 4,
    "before-hook-creation,hook-succeeded": 3,
    "before-hook-creation,hook-failed": 2,
    "hook-succeeded,hook-failed": 2,
    "hook-failed": 1,
}
_ROLES = {"absent": 2, "object": 3, "kept": 2, "lookup": 2, "hook": 8, "crds": 1}
_TAG = "{{ .Values.tag }}"
_TOLD = "{{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }}"


@dataclass(frozen=True)
class Slot:
    """What one name is in one version."""

    kind: str
    name: str
    role: str = "absent"
    events: tuple = ()
    weight: int | None = None
    policy: str | None = None
    fails: bool = False

    @property
    def key(self):
        return self.kind, self.name


def versions_for(seed):
    """Returns the slots of each version. Most keep their role from one version to the next."""
    chance = random.Random(seed)
    kinds = chance.choices(KINDS, [5, 2, 2, 4, 0.5], k=chance.randint(3, 7))
    slots = [_slot(chance, kind, f"{chance.choice('abc')}{n}") for n, kind in enumerate(kinds)]
    slots = list({s.kind if s.kind == KINDS[-1] else s.name: s for s in slots}.values())
    versions = [slots]
    for _ in range(chance.randint(1, 2)):
        versions.append(
            [_slot(chance, *s.key) if chance.random() < 0.3 else s for s in versions[-1]]
        )
    return versions


def _slot(chance, kind, name):
    role = chance.choices(list(_ROLES), list(_ROLES.values()))[0]
    if kind == KINDS[-1]:
        return Slot(kind, name, chance.choice(["crds", "crds", "object", "absent"]))
    if kind == "Job" and role != "absent":  # A Job can't be updated.
        role = "hook" if role != "object" else "counted"
    if role != "hook":
        return Slot(kind, name, role)
    events = sorted(set(chance.choices(_EVENTS, _EVENT_WEIGHTS, k=chance.randint(1, 4))))
    policy = chance.choices(list(_POLICIES), list(_POLICIES.values()))[0]
    fails = kind == "Job" and chance.random() < 0.1 and not any("delete" in e for e in events)
    return Slot(kind, name, role, tuple(events), chance.choice([None, -1, 0, 1, 5]), policy, fails)


def files_of(slots, namespace):
    files = {"templates/facts.yaml": stream(config_map("facts", data={"told": _TOLD}))}
    for slot in (each for each in slots if each.role != "absent"):
        folder = "crds" if slot.role == "crds" else "templates"
        files[f"{folder}/{slot.name}.yaml"] = _text_of(slot, namespace)
    return files


def _text_of(slot, namespace):
    value = {"crds": "fixed", "lookup": "FIRST"}.get(slot.role, _TAG)
    name = f"{slot.name}-{{{{ .Release.Revision }}}}" if slot.role == "counted" else slot.name
    notes = {"value": value} | ({"helm.sh/resource-policy": "keep"} if slot.role == "kept" else {})
    obj = {
        "ConfigMap": config_map(name, data={"key": value}),
        "Secret": secret(name, data={"key": "fixed"}),
        "ServiceAccount": manifest("v1", "ServiceAccount", name),
        "Job": job(name, "broken" if slot.fails else f"task:{_TAG}"),
        "CustomResourceDefinition": widget_definition(namespace),
    }[slot.kind]
    obj["metadata"]["annotations"] = notes
    if slot.role == "hook":
        obj = hook(obj, ",".join(slot.events), slot.weight, slot.policy)
    found = f'lookup "v1" "{slot.kind}" .Release.Namespace "{name}"'
    first = f'{{{{ {found} | dig "metadata" "annotations" "value" .Values.tag }}}}'
    return stream(obj).replace("FIRST", first)


def judge(versions, theirs, ours, namespace):
    """Asserts that the outcomes differ only as the docs list, and counts what it has met."""
    met, apart = Counter(), set()
    for number, expected in enumerate(theirs.objects):
        slots, before = versions[min(number, len(versions) - 1)], theirs.objects[:number][-1:]
        phase = "install" if not number else "upgrade" if number < len(versions) else "delete"
        has_failed = bool(theirs.failure) and number == len(theirs.objects) - 1
        for slot in slots:
            key = (
                (slot.kind, f"widgets.{namespace}.example.com")
                if slot.kind == KINDS[-1]
                else slot.key
            )
            earlier = [s.role for v in versions[:number] for s in v if s.key == slot.key]
            found = before[0].get(key) if before else None
            difference = _listed(slot, phase, found, earlier)
            if difference == _REPLACED or (difference and key not in apart):
                apart.add(key)
                met[difference] += 1
        if (
            has_failed
            and "BackoffLimitExceeded" not in theirs.failure
            and "Job Failed" not in theirs.failure
        ):
            assert met[_REPLACED], theirs.failure
            return met + Counter(["Helm has stopped at that"])
        is_last = number == len(ours.objects) - 1
        assert has_failed == (is_last and bool(ours.failure)), (theirs.failure, ours.failure)
        left = ours.objects[number]
        if phase == "delete":
            expected = {key: obj for key, obj in expected.items() if not _is_hook(obj)}
            met["hooks go with the instance"] += len(expected) < len(theirs.objects[number])
        if has_failed and (orphans := (left.keys() - expected.keys()) & set(*before)):
            apart |= {key for key in orphans if not _is_hook(left[key])}
            met["orphans go after the post hooks"] += 1
        started = [
            [(kind, name) for verb, kind, name in o.hooks[number] if verb == "ADDED"]
            for o in (ours, theirs)
        ]
        started = [[key for key in keys if key not in apart] for keys in started]
        assert started[0] == started[1], (number, started)
        same = [{k: v for k, v in found.items() if k not in apart} for found in (left, expected)]
        for key in sorted({*same[0], *same[1]}):
            assert same[0].get(key) == same[1].get(key), (
                number,
                same[0].get(key),
                same[1].get(key),
            )
        met.update({"steps": 1, "hooks": len(started[0]), "objects": len(same[0])})
        met["steps at which a hook failed"] += has_failed
    return met


_REPLACED = "a hook replaces what is in its place"


def _listed(slot, phase, found, earlier_roles):
    """Names the difference from the docs' list that this step brings about, if any.

    `found` is the object that Helm had left before the step.
    """
    runs = sum(event.endswith(phase) for event in slot.events)
    policy = slot.policy or "before-hook-creation"
    is_in_the_way = found or (runs > 1 and "hook-succeeded" not in policy)
    if runs and is_in_the_way and "before-hook-creation" not in policy:
        return _REPLACED
    if slot.role not in ("crds", "absent") and "crds" in earlier_roles:
        return "what was in the crds folder stays shared"
    if slot.role == "hook" and found and not _is_hook(found):
        return "an object that becomes a hook stays"
    if phase != "upgrade":
        return None
    if slot.role == "crds" and earlier_roles[0] != "crds":
        return "an upgrade applies the crds folder"
    if slot.role in ("object", "kept", "lookup") and found and _is_hook(found):
        return "a hook may become an object"
    return None


def _is_hook(obj):
    return HOOK in obj["metadata"]["annotations"]
