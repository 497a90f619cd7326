"""Compares versions of an object."""

from crds.base import Json


def content_of(obj: Json) -> Json:
    """The object without the API server's bookkeeping."""
    bookkeeping = ("managedFields", "resourceVersion", "generation")
    return obj | {"metadata": {k: v for k, v in obj["metadata"].items() if k not in bookkeeping}}


def patch_between(old: Json, new: Json) -> Json:
    """A JSON merge patch."""
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            patch[key] = patch_between(old[key], value)
        elif value != old.get(key):
            patch[key] = value
    return patch
