"""Tells the annotations and labels that we know from misspelt ones, which must not be ignored."""

from difflib import SequenceMatcher, get_close_matches

from crds import names
from crds.raw import Json

_PREFIX = f"{names.GROUP}/"
_LEAST_LIKENESS = 0.85


def _declared(suffix: str) -> frozenset[str]:
    keys = (value for name, value in vars(names).items() if name.endswith(suffix))
    return frozenset(key for key in keys if key.startswith(_PREFIX))


# A new constant in `names` makes its key valid, so there is no second list to keep up.
_KNOWN = {"annotation": _declared("_ANNOTATION"), "label": _declared("_LABEL")}


def misspelt_key(obj: Json) -> str:
    """Names the first key that looks like ours but is not, and the nearest that is. Or empty."""
    for sort, known in _KNOWN.items():
        for key in sorted(obj["metadata"].get(f"{sort}s") or {}):
            if key not in known and _looks_like_ours(key):
                return f"the {sort} {key} is unknown; the nearest is {_nearest(key)}"
    return ""


def _looks_like_ours(key: str) -> bool:
    """A slip in the prefix counts for the deletion policy, where ignoring it would lose data."""
    prefix, _, name = key.lower().rpartition("/")
    if prefix == names.GROUP:
        return True
    is_policy = _PREFIX + name == names.DELETION_POLICY_ANNOTATION
    return is_policy and SequenceMatcher(None, prefix, names.GROUP).ratio() >= _LEAST_LIKENESS


def _nearest(key: str) -> str:
    sorts = {each.removeprefix(_PREFIX): sort for sort, known in _KNOWN.items() for each in known}
    [name] = get_close_matches(key.lower().rpartition("/")[2], sorts, n=1, cutoff=0)
    return f"the {sorts[name]} {_PREFIX}{name}"
