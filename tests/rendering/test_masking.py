import base64
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rendering.masking import Masker, plain_text

SECRET = 'Zq7"xK<9>\\é w4\nsecond-line-Hh3'


def encoded(text):
    return base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    "form",
    [
        SECRET,
        SECRET.upper().replace("É", "é"),
        SECRET.splitlines()[1],
        " ".join(SECRET.split()),
        SECRET[:16],
        encoded(SECRET),
        json.dumps(SECRET)[1:-1],
        json.dumps(SECRET, ensure_ascii=False)[1:-1]
        .replace("<", "\\u003c")
        .replace(">", "\\u003e"),
        quote(SECRET, safe=""),
        SECRET.encode().hex(),
    ],
)
def test_each_form_is_masked_and_the_rest_stays(form):
    message = "spec.user: Invalid value: «{}»: must be a DNS label"
    assert Masker([SECRET]).mask(message.format(form)) == message.format("***")


@pytest.mark.parametrize(
    "secret, text, expected",
    [
        ("hunter2hunter2", "cannot unmarshal `hunter2...` into", "cannot unmarshal `***...` into"),
        ("0x1F3A", "replicas: 7994 is too many", "replicas: *** is too many"),
        ("12345678", "value 1.2345678e+07 is", "value *** is"),
        ('{"password": "opensesame"}', "password opensesame is bad", "password *** is bad"),
        ("postgres://app:s3cr3t@db/x", "login s3cr3t refused", "login *** refused"),
        ("abc", "bytes [97 98 99] and []byte{0x61, 0x62}", "bytes [***] and []byte{***}"),
        (
            "yes",
            ".data.a: expected string, got &{true}\n.b: x",
            ".data.a: expected string, got &***\n.b: x",
        ),
        ("1", 'port 8100, value "1"', 'port 8100, value "***"'),
        ("", "nothing [1 2] got &{x}", "nothing [1 2] got &{x}"),
    ],
)
def test_reformatted_values(secret, text, expected):
    assert Masker([secret]).mask(text) == expected


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_secret_within_longer_base64(user):
    masked = Masker(["correct-horse-battery"]).mask(encoded(f"{user}:correct-horse-battery"))
    assert "***" in masked
    assert len(masked) <= len(encoded(f"{user}:")) + len("***") + 4


def test_a_long_text_is_masked_too():
    padding = "filler " * 2000
    assert Masker([SECRET]).mask(padding + SECRET) == padding + "***"


@given(st.text(min_size=6).filter(lambda text: text.strip() and "*" not in text), st.text())
def test_no_secret_survives(secret, around):
    assert secret not in Masker([secret]).mask(f"{around}{secret}{around}")


def test_plain_text_is_safe_for_a_terminal():
    text = "\x1b[31mred\x1b[0m \x1b]0;title\x07a\r\nb\x00\u202e\udcff é"
    assert plain_text(text) == "red a b é"
    assert plain_text("x" * 50, limit=10) == "x" * 9 + "…"
