"""Whether a source has changed is told alike by every worker, and reveals no Secret's value."""

from activities.read import sources
from crds.instance import ResolvedParameter
from rendering.parameters import Parameters


def digest(value, version, key, monkeypatch):
    monkeypatch.setattr(sources, "_DIGEST_KEY", key)
    read = ResolvedParameter(name="p", value_from={"secretKeyRef": {"name": "s", "key": "k"}})
    return sources.Inputs(Parameters({"p": value}, [read]), [], [f"uid {version}"]).digest


def test_only_a_new_value_counts_as_a_change(monkeypatch):
    def is_same(*later):
        first = digest("old", 1, b"one worker", monkeypatch)
        return sources.are_same_sources(first, digest(*later, monkeypatch))

    assert is_same("old", 1, b"another worker")
    assert is_same("old", 2, b"one worker")
    assert not is_same("new", 2, b"one worker")
    assert not is_same("new", 2, b"another worker")


def test_without_the_key_no_guess_at_a_value_can_be_tested(monkeypatch):
    real, guesses = digest("old", 1, b"key", monkeypatch), ("old", "wrong")
    matches = [
        set(real.split(".")) & set(digest(g, 1, b"", monkeypatch).split(".")) for g in guesses
    ]
    assert matches[0] == matches[1]
