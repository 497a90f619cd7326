"""Finding a release."""

import pytest

from tests.support import release


def test_a_checkout_without_the_release_says_so(monkeypatch):
    monkeypatch.setitem(release.COMMITS, release.LAST, "0" * 40)
    with pytest.raises(release.NoHistory, match="0000000 is not in this checkout's git history"):
        release.install()
