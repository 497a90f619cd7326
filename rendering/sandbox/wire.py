"""Messages between the pool and its children: a length, then plain data.

marshal, unlike pickle, runs no code, and unlike JSON it carries strings that hold raw bytes.
"""

import marshal
from typing import Any

HEADER_SIZE = 8


def frame(message: Any) -> bytes:
    body = marshal.dumps(message)
    return len(body).to_bytes(HEADER_SIZE) + body


def length(header: bytes) -> int:
    return int.from_bytes(header)
