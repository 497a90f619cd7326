"""How Go reads and writes single values. Python and PyYAML differ in dozens of small ways."""

import json
import math
import re
import struct
from decimal import Decimal
from typing import Any

INT64 = range(-(2**63), 2**63)

_WORDS: dict[str, bool | float | None] = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["y", "Y", "yes", "Yes", "YES", "on", "On", "ON"], True),
    **dict.fromkeys(["n", "N", "no", "No", "NO", "off", "Off", "OFF"], False),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
    **dict.fromkeys([".nan", ".NaN", ".NAN"], math.nan),
    **dict.fromkeys([".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF"], math.inf),
    **dict.fromkeys(["-.inf", "-.Inf", "-.INF"], -math.inf),
}
_YAML_INTEGER = re.compile(
    r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})"
)
_YAML_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")

_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_HEX_DIGITS = r"[0-9a-f]+(?:_[0-9a-f]+)*"
_GO_FLOAT = re.compile(
    rf"[-+]?(?:(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:e[-+]?{_DIGITS})?"
    rf"|(?P<hex>0x(?:_?{_HEX_DIGITS}(?:\.(?:{_HEX_DIGITS})?)?|\.{_HEX_DIGITS})p[-+]?{_DIGITS})"
    r"|(?P<infinite>inf|infinity))|nan",
    re.IGNORECASE | re.ASCII,
)
GO_BOOLS = {
    **dict.fromkeys(["1", "t", "T", "true", "True", "TRUE"], True),
    **dict.fromkeys(["0", "f", "F", "false", "False", "FALSE"], False),
}


def resolve_plain(text: str) -> Any:
    """The value of an unquoted YAML scalar."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] == ".":
        number = parse_float(text)
        return text if number is None else number
    if text[0] not in "0123456789+-":
        return text
    digits = text.replace("_", "")
    if match := _YAML_INTEGER.fullmatch(digits):
        integer = int(digits, 8 if match["octal"] else 0)
        if integer in INT64 or (integer < 2**64 and digits[0] not in "+-"):
            return integer
    if _YAML_FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    return text


def parse_float(text: str) -> float | None:
    """Go's ParseFloat, with None for its errors."""
    match = _GO_FLOAT.fullmatch(text)
    if match is None:
        return None
    digits = text.replace("_", "")
    try:
        number = float.fromhex(digits) if match["hex"] else float(digits)
    except OverflowError:
        return None
    return None if math.isinf(number) and not match["infinite"] else number


def as_json_number(number: float) -> float:
    """The number after a trip through JSON into Kubernetes: an int64 if whole, else a float."""
    if isinstance(number, float) and number.is_integer():
        whole = int(Decimal(repr(number)))
        return whole if whole in INT64 else number
    return float(number) if isinstance(number, int) and int(number) not in INT64 else number


def shortest_float(number: float) -> str:
    """Go's %v: a million is 1e+06."""
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else ("+Inf" if number > 0 else "-Inf")
    decimal = Decimal(repr(number)).normalize()
    if -4 <= decimal.adjusted() < 6:
        return f"{decimal:f}"
    mantissa, _, exponent = f"{decimal:e}".partition("e")
    return f"{mantissa}e{int(exponent):+03d}"


def shortest_float32(number: float) -> str:
    """How kubectl spells a float that is used as a key."""
    try:
        packed = struct.pack("f", number)
    except OverflowError:
        return ".inf" if number > 0 else "-.inf"
    if not math.isfinite(number):
        return ".nan" if math.isnan(number) else (".inf" if number > 0 else "-.inf")
    single = struct.unpack("f", packed)[0]
    for precision in range(1, 10):
        rounded = float(f"{single:.{precision}g}")
        if abs(rounded) < 3.4028235e38 and struct.pack("f", rounded) == packed:
            break
    return shortest_float(rounded)


def compact_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=True, ensure_ascii=False)


def as_text(value: Any) -> str:
    """A string as it is, and anything else as compact JSON."""
    if isinstance(value, str):
        return value
    return compact_json(as_json_number(value) if isinstance(value, float) else value)
