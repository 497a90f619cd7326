"""Says which URLs the operator may call on behalf of an author that it does not trust."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote, urlsplit

LOOPBACK = ("http://127.0.0.1", "http://localhost", "http://[::1]")


@dataclass(frozen=True)
class AllowedUrls:
    prefixes: tuple[str, ...]
    """A prefix ends with a whole host or a whole part of the path. Without a port it takes any."""

    @classmethod
    def parse(cls, listed: str) -> Self:
        """Raises ValueError."""
        prefixes = tuple(filter(None, map(str.strip, listed.split(","))))
        for prefix in prefixes:
            if not prefix.startswith(("https://", "http://", "oci://")) or not _parts(prefix):
                raise ValueError(
                    f"{prefix!r} is no URL that starts with https://, http:// or oci://"
                )
        return cls(prefixes)

    def allow(self, url: str) -> bool:
        found = _parts(url)
        return found is not None and any(_starts_with(found, _parts(p)) for p in self.prefixes)

    def allow_chart(self, repository: str, name: str) -> bool:
        """In a registry, the chart's name is the last part of its URL."""
        return self.allow(f"{repository}/{name}" if repository.startswith("oci://") else repository)

    def refusal(self, url: str) -> str:
        return (
            f"{without_secrets(url)} is not allowed for a Template outside the trusted namespaces,"
            f" which may call only {', '.join(self.prefixes) or 'no URL'}."
            " Use such a URL, or extend --chart-repositories"
        )


ANY_WITH_TLS = AllowedUrls(("https://", "oci://"))

_Parts = tuple[str, str, int | None, list[str]]


def without_secrets(url: str) -> str:
    """Leaves out a login, and the query, which may hold a token."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", url, flags=re.DOTALL)


def _parts(url: str) -> _Parts | None:
    """Returns None for a URL that two programs might read in two ways."""
    try:
        split = urlsplit(url)
        port = split.port
    except ValueError:
        return None
    path = [part for part in unquote(split.path).split("/") if part]
    is_ambiguous = "@" in split.netloc or "\\" in unquote(url) or ".." in path
    return None if is_ambiguous else (split.scheme, split.hostname or "", port, path)


def _starts_with(url: _Parts, prefix: _Parts | None) -> bool:
    if prefix is None:
        return False
    scheme, host, port, path = prefix
    actual_port = url[2] or (80 if url[0] == "http" else 443)
    is_at_host = url[0] == scheme and host in ("", url[1]) and port in (None, actual_port)
    return is_at_host and url[3][: len(path)] == path
