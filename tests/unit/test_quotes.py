"""What is left of a refusal that quotes a live object."""

import base64
import json

import pytest

from kube.errors import Rejected, error_from_status
from kube.quotes import masker_for_quotes
from tests.support.manifests import manifest

OLD = "Tf4-lynx-Harbour-6083"
DENIED = 'admission webhook "guard.example.com" denied the request: '


def widget(**fields):
    return manifest("example.com/v1", "Widget", "shop-front", "team-north", **fields)


def shown(text, live, rendered=None):
    error = Rejected(text)
    return masker_for_quotes(error, live, rendered).mask(str(error))


@pytest.mark.parametrize(
    ("fields", "quoted", "expected"),
    [
        ({"spec": {"list": [{"deep": OLD}]}}, f"was {OLD}", "was ***"),
        ({"spec": {"pin": 4711}}, "was 4711", "was ***"),
        ({"spec": {"pin": "k2"}}, 'was "k2"', "was ***"),
        ({"spec": {"file": f"a: 1\nlogin: {OLD}\n"}}, f"was {OLD}", "was ***"),
        ({"spec": {"blob": base64.b64encode(OLD.encode()).decode()}}, f"was {OLD}", "was ***"),
        ({"spec": {"users": {OLD: True}}}, f"spec.users[{OLD}]", "spec.users[***]"),
        ({"labels": {"login": OLD}}, f"login={OLD}", "login=***"),
        ({"annotations": {"login": OLD}}, f"login={OLD}", "login=***"),
        ({"status": {"url": f"db://app:{OLD}@db"}}, f"was {OLD}", "was ***"),
        ({"status": {"conditions": [{"message": f"bad login {OLD}"}]}}, f"bad {OLD}", "bad ***"),
    ],
)
def test_a_value_is_masked_wherever_the_object_holds_it(fields, quoted, expected):
    assert shown(DENIED + quoted, widget(**fields)) == DENIED + expected


@pytest.mark.parametrize(
    "fields",
    [
        {"spec": {"replicas": 1, "paused": "true", "host": "shop-front.team-north.svc"}},
        {"spec": {"help": f"This field is immutable. See {DENIED}"}},
        {"status": {"conditions": [{"message": f"{DENIED}one replica is too few"}]}},
        {"annotations": {"copy": json.dumps(widget(spec={"storageClassName": "fast"}))}},
    ],
)
def test_the_cause_stays_readable(fields):
    text = f'{DENIED}"shop-front": storageClassName: field is immutable; 1 replica is too few: true'
    assert shown(text, widget(**fields)) == text


def test_what_the_render_still_has_is_shown():
    live = widget(spec={"image": "registry.example.com/shop:1", "file": f"mode: careful\n{OLD}"})
    rendered = widget(spec={"image": "registry.example.com/shop:1", "file": "mode: careful\nnew"})
    text = "registry.example.com/shop:1 with mode: careful and "
    assert shown(text + OLD, live, rendered) == text + "***"


def test_a_string_that_an_older_server_has_cut_into_pieces_is_dropped():
    pieces = 'Value: strings.Join({\n  "Tf4-",\n- "lynx",\n+ "mole",\n}, ""),\n Name: "LOGIN"'
    error = error_from_status({"code": 422, "message": pieces})
    assert str(error) == 'Value: strings.Join({***}, ""),\n Name: "LOGIN"'
