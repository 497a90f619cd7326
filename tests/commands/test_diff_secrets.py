"""`diff` runs in CI, whose logs are read by people who may not read Secrets."""

import base64

import pytest

from tests.support.manifests import config_map, instance, secret, template

pytestmark = pytest.mark.usefixtures("operator")

OLD, NEW = "correct-horse-battery", "zebra-staple-rotated"
FROM_SECRET = {"name": "token", "valueFrom": {"secretKeyRef": {"name": "source", "key": "token"}}}
TOKEN = "{{ .parameters.token }}"


def assert_hidden(result):
    for value in (OLD, NEW):
        for form in (value, base64.b64encode(value.encode()).decode()):
            assert form[:12] not in result.out + result.err


def app(namespace, mode="revert", **data):
    settings = config_map("settings", data=data)
    return template("app", namespace, settings, mode=mode, parameters=[{"name": "token"}])


def test_a_secret_shows_which_keys_change_and_no_value(diff, cluster, namespace):
    cluster.apply(template("app", namespace, secret("login", data={"pin": OLD, "same": "q7"})))
    cluster.wait_ready(cluster.apply(instance("app", namespace, "app")))
    changed = secret("login", data={"pin": NEW, "same": "q7"})

    result = diff(template("app", namespace, changed, secret("second", data={"pin": NEW})))

    assert "-  pin: '*** (before)'\n+  pin: '*** (after)'\n   same: '***'\n" in result.out
    assert "+  pin: '***'\n" in result.out
    assert_hidden(result)


def test_values_made_from_a_secret_are_masked_in_other_kinds(diff, cluster, namespace):
    cluster.apply(secret("source", namespace, {"token": OLD}))
    cluster.apply(app(namespace, url=f"db://one?p={TOKEN}", size="small"))
    cluster.wait_ready(cluster.apply(instance("app", namespace, "app", parameters=[FROM_SECRET])))
    coded = "{{ b64enc .parameters.token }}"

    result = diff(app(namespace, url=f"db://two?p={TOKEN}", size="large", coded=coded))
    unbound = diff(instance("app", namespace, "app", {"token": "public"}))

    assert "-  size: small\n-  url: db://one?p=***\n" in result.out
    assert "+  coded: '***'\n+  size: large\n+  url: db://two?p=***\n" in result.out
    assert "-  url: db://one?p=***\n+  url: db://one?p=public\n" in unbound.out
    assert_hidden(result)
    assert_hidden(unbound)


def test_what_a_secret_held_earlier_is_masked_too(diff, cluster, namespace):
    cluster.apply(secret("source", namespace, {"token": OLD}))
    cluster.apply(app(namespace, "off", changed=TOKEN, dropped=TOKEN))
    cluster.wait_ready(cluster.apply(instance("app", namespace, "app", parameters=[FROM_SECRET])))
    cluster.apply(secret("source", namespace, {"token": NEW}))

    result = diff(app(namespace, changed=TOKEN))

    assert "-  changed: '*** (before)'\n-  dropped: '***'\n+  changed: '*** (after)'" in result.out
    assert_hidden(result)


def test_a_source_in_the_files_stands_in_for_the_live_one(diff, cluster, namespace):
    files = app(namespace, token=TOKEN), instance("app", namespace, "app", parameters=[FROM_SECRET])
    first = diff(*files, secret("source", data={"token": OLD}))
    for obj in (secret("source", namespace, {"token": OLD}), *files):
        cluster.apply(obj)
    cluster.wait_ready(files[1])

    rotated = diff(*files, secret("source", data={"token": NEW}))
    malformed = diff(*files, config_map("numbers", data={"port": 80}))

    assert (first.code, rotated.code, malformed.code) == (1, 1, 2)
    assert "-  token: '*** (before)'\n+  token: '*** (after)'" in rotated.out
    assert "data must map keys to strings" in malformed.err
    assert_hidden(first)
    assert_hidden(rotated)


def test_an_error_that_quotes_a_secret_is_masked(diff, cluster, namespace):
    cluster.apply(secret("source", namespace, {"token": OLD}))
    labelled = config_map("settings", labels={"bad": f"{TOKEN}!"})

    result = diff(
        template("app", namespace, labelled, parameters=[{"name": "token"}]),
        instance("app", namespace, "app", parameters=[FROM_SECRET]),
    )

    assert result.code == 2
    assert "metadata.labels: Invalid value" in result.out
    assert_hidden(result)
