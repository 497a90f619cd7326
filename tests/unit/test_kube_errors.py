import json

import pytest

from kube import errors

DENIED = 'admission webhook "a.example.com" denied the request: no'


@pytest.mark.parametrize(
    ("code", "body", "expected"),
    [
        (404, {"message": "not found", "details": {"name": "a"}}, errors.NotFound),
        (404, {"message": "the server could not find it", "details": {}}, errors.KindNotServed),
        (404, "404 page not found", errors.KindNotServed),
        (404, {"message": DENIED, "details": {"name": "a"}}, errors.Rejected),
        (409, {"message": DENIED}, errors.Rejected),
        (500, {"message": "failed to create typed patch object: .a: unknown"}, errors.Rejected),
        (500, {"message": "failed calling webhook"}, errors.Unavailable),
        (500, {"message": 'failed calling webhook "a.example.com": EOF'}, errors.WebhookDown),
        (502, "<html>", errors.Unavailable),
        (429, {}, errors.Unavailable),
        (401, {}, errors.Unauthorized),
        (410, {}, errors.Expired),
        (504, {"message": "Timeout: Too large resource version: 9"}, errors.Expired),
    ],
)
def test_each_answer_has_its_type(code, body, expected):
    raw = (body if isinstance(body, str) else json.dumps(body)).encode()
    assert type(errors.error_from_response(code, raw)) is expected
