"""Replaces secrets in a message, also where they were encoded, escaped, cut or retyped."""

import re
import threading
from bisect import bisect_right
from collections.abc import Iterable, Iterator

from rendering.masking.decodings import Span
from rendering.masking.grams import to_bytes
from rendering.masking.index import SecretIndex
from rendering.masking.plain import ELLIPSIS
from rendering.masking.search import merged, secret_spans

MASK = "***"

# A long message is searched in blocks, each with enough context to recognise an escaped piece.
_BLOCK = 32 * 1024
_CONTEXT = 256

# How the API server and Go print a value, in forms that can't be compared with the secret.
_DUMPED_VALUE = re.compile(
    rb"got &(.*\}|.*)|\[\](?:byte|uint8)\{([^}]*)|\[([0-9]{1,3}(?: [0-9]{1,3})++)"
)
_THREE_OR_MORE = re.compile(rb"[A-Za-z0-9\x80-\xff].+[A-Za-z0-9\x80-\xff]", re.DOTALL)


class Masker:
    """Masks in time linear in the secrets and the messages, however many messages there are.

    The `public` words, such as kinds and API versions, stay readable wherever they stand whole.
    A Masker does no work until there is something to mask, and threads may share one.
    """

    def __init__(self, secrets: Iterable[str], public: Iterable[str] = ()) -> None:
        self._secrets = tuple(secrets)
        self._public = tuple(public)
        self._lock = threading.Lock()
        self._prepared = False
        self._index: SecretIndex | None = None
        self._public_word: re.Pattern[bytes] | None = None

    def mask(self, text: str) -> str:
        data = to_bytes(text)
        spans = self._spans(data, [(0, len(data))])
        return _blanked(data, spans, 0, len(data)) if spans else text

    def mask_ends(self, text: str, keep: int = 4000, also: Iterable["Masker"] = ()) -> str:
        """Like `mask`, but of a long text only about `keep` bytes at each end are kept.

        Use this instead of cutting first, which can leave a piece that is no longer recognised.
        So can masking twice, so the maskers in `also` search the same text as this one.
        """
        data = to_bytes(text)
        size = len(data)
        cuts = [(0, size)] if size <= 2 * keep else [(0, keep), (size - keep, size)]
        ends = [_whole_characters(data, *cut) for cut in cuts]
        spans = merged(span for masker in (self, *also) for span in masker._spans(data, ends))
        if not spans and len(ends) == 1:
            return text
        return ELLIPSIS.join(_blanked(data, spans, *end) for end in ends)

    def _prepare(self) -> None:
        with self._lock:
            if self._prepared:
                return
            secrets = {secret: None for secret in self._secrets if secret and not secret.isspace()}
            if secrets:
                self._index = SecretIndex(list(secrets))
                self._public_word = _whole_words(self._public)
            self._prepared = True

    def _spans(self, data: bytes, regions: list[Span]) -> list[Span]:
        """What to mask, in order. It is complete only within the regions."""
        self._prepare()
        if self._index is None:
            return []
        spans = [dump.span(dump.lastindex or 0) for dump in _DUMPED_VALUE.finditer(data)]
        public: list[Span] = []
        for start, end in _blocks(regions):
            offset = max(start - _CONTEXT, 0)
            block = data[offset : end + _CONTEXT]
            spans += _within(merged(secret_spans(block, self._index)), offset, start, end)
            if self._public_word is not None:
                words = [word.span() for word in self._public_word.finditer(block)]
                public += _within(words, offset, start, end)
        spans = merged(_whole_characters(data, *span) for span in spans)
        return list(_without(spans, merged(public), data))


def _whole_words(words: Iterable[str]) -> re.Pattern[bytes] | None:
    longest_first = sorted({to_bytes(word) for word in words if word}, key=len, reverse=True)
    choice = b"|".join(map(re.escape, longest_first))
    return re.compile(rb"(?<![\w-])(?:%b)(?![\w-])" % choice) if choice else None


def _blocks(regions: list[Span]) -> Iterator[Span]:
    for first, last in regions:
        yield from ((start, min(start + _BLOCK, last)) for start in range(first, last, _BLOCK))


def _within(spans: list[Span], offset: int, start: int, end: int) -> list[Span]:
    """Moves a block's spans to their place in the message, and drops what lies in its context."""
    clipped = ((max(first + offset, start), min(last + offset, end)) for first, last in spans)
    return [(first, last) for first, last in clipped if first < last]


def _whole_characters(data: bytes, start: int, end: int) -> Span:
    """Widens a span that starts or ends in the middle of a UTF-8 character."""
    for _ in range(3):
        start -= 0 < start < len(data) and 0x80 <= data[start] < 0xC0
        end += end < len(data) and 0x80 <= data[end] < 0xC0
    return start, end


def _without(spans: list[Span], words: list[Span], data: bytes) -> Iterator[Span]:
    """Takes the words out of the spans.

    Punctuation or a letter or two beside a word matched only thanks to it, and go with it.
    """
    for start, end in spans:
        place = bisect_right(words, start, key=lambda word: word[1])
        rest = start
        while place < len(words) and words[place][0] < end:
            if _THREE_OR_MORE.search(data, rest, words[place][0]):
                yield rest, words[place][0]
            rest = words[place][1]
            place += 1
        if rest == start or _THREE_OR_MORE.search(data, rest, end):
            yield rest, end


def _blanked(data: bytes, spans: list[Span], start: int, end: int) -> str:
    kept = []
    for first, last in spans:
        if last >= start and first <= end:
            kept.append(data[start:first])
            start = last
    return MASK.encode().join([*kept, data[start:end]]).decode(errors="surrogateescape")
