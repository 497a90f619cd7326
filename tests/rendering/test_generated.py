"""Generated values of Go and Jinja2 templates: which call keeps which, and what has no record."""

import base64
import hashlib

import pytest
from cryptography import x509

from rendering.fault import Fault
from tests.rendering.passes import Passes
from tests.support.manifests import annotated, config_map, deployment, secret, stream

PASSWORD = "{{ randAlphaNum 16 }}"
CHARACTERS = "{% for _ in range(12) %}{{ 'abcdefgh23456789' | random }}{% endfor %}"
UNCHANGED = {"is_unchanged": True}
CERTIFICATES = (
    '{{ $ca := genCA "ca" 30 }}'
    '{{ $cert := genSignedCert "web" nil (list .parameters.host) 30 $ca }}\n'
    "apiVersion: v1\nkind: Secret\nmetadata: {name: tls}\ndata:\n"
    "  ca: {{ b64enc $ca.Cert }}\n  crt: {{ b64enc $cert.Cert }}\n  key: {{ b64enc $cert.Key }}\n"
    "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: trust}\ndata:\n"
    "  bundle: {{ b64enc $ca.Cert }}\n  config: |\n    ca: |{{ nindent 6 $ca.Cert }}\n"
)


def login(name="login", **data):
    return stream(secret(name, data=data))


def with_checksum(expression):
    web = deployment("web")
    web["spec"]["template"]["metadata"]["annotations"] = {"checksum": expression}
    return web


def checksum(objects):
    return objects["web"]["spec"]["template"]["metadata"]["annotations"]["checksum"]


def data(objects, name="login"):
    return objects[name].get("plainData") or objects[name]["data"]


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def test_other_arguments_give_a_new_value_and_a_rollback_the_old_one():
    passes = Passes()
    first = data(passes.render(login(a=PASSWORD, b=PASSWORD)))
    longer = data(passes.render(login(a="{{ randAlphaNum 32 }}", b=PASSWORD)))
    assert (len(longer["a"]), longer["b"]) == (32, first["b"])
    assert data(passes.render(login(a=PASSWORD, b=PASSWORD))) == first


@pytest.mark.parametrize("keeps_retired", [False, True])
def test_a_value_goes_with_its_object_unless_a_rollback_may_come(keeps_retired):
    passes, history = Passes(), {"keeps_retired": keeps_retired}
    first = data(passes.render(login(a=PASSWORD)))
    passes.render(login("other", a=PASSWORD), history=history)
    again = data(passes.render(login(a=PASSWORD), history=history))
    assert (again == first) is keeps_retired


def test_the_first_field_keeps_a_value_when_its_copy_gets_a_call_of_its_own():
    passes, shared = Passes(), "{{ $p := randAlphaNum 16 }}\n"
    first = data(passes.render(shared + login(b="{{ $p }}")))
    passes.render(shared + login(a="{{ $p }}", b="{{ $p }}"))
    split = data(passes.render(shared + login(a="{{ $p }}", b=PASSWORD)))
    assert split["b"] == first["b"] != split["a"]


def test_of_two_values_that_are_joined_the_one_whose_call_is_left_stays():
    passes, kept = Passes(), "{{ $kept := randAlphaNum 16 }}\n"
    first = data(passes.render(kept + login(a=PASSWORD, b="{{ $kept }}")))
    joined = data(passes.render(kept + login(a="{{ $kept }}", b="{{ $kept }}")))
    assert joined == {"a": first["b"], "b": first["b"]}


@pytest.mark.parametrize(
    ("engine", "start", "use"),
    [
        ("gotemplate", "{{- $p := randAlphaNum 16 }}", "{{ $p }}"),
        ("jinja2", f"{{% set p %}}{CHARACTERS}{{% endset %}}", "{{ p }}"),
    ],
)
def test_a_variable_keeps_its_value_when_its_field_is_renamed(engine, start, use):
    passes = Passes(engine)
    first = data(passes.render(f"{start}\n{login(a=use)}"))["a"]
    assert data(passes.render(f"{start}\n{login('other', b=use)}"), "other") == {"b": first}


def test_a_section_that_is_put_first_takes_no_other_sections_password():
    source = (
        "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  ini: |\n"
        "    # All users.\n{{- range .parameters.users }}\n    [{{ . }}]\n    host = db\n"
        f"    password = {PASSWORD}\n{{{{- end }}}}\n"
    )
    passes = Passes()
    before = data(passes.render(source, users=["ann", "bob"]))["ini"]
    after = data(passes.render(source, users=["zoe", "ann", "bob"]))["ini"]
    assert after.endswith(before.removeprefix("# All users.\n"))


@pytest.mark.parametrize("count", [1, 40])
def test_a_new_tenant_gets_no_password_of_one_that_has_left(count):
    source = (
        "{{ $all := list }}{{ range .parameters.tenants }}{{ $p := randAlphaNum 16 }}"
        f"{{{{ $all = append $all $p }}}}\n{login('{{ . }}', a='{{ $p }}')}---\n{{{{ end }}}}\n"
    ) + stream(with_checksum('{{ join "" $all | sha256sum }}'))
    tenants, passes = [f"t{number}" for number in range(count)], Passes()
    before = passes.render(source, tenants=tenants)
    after = passes.render(source, tenants=["new", *reversed(tenants[1:])])
    assert all(after[name] == before[name] for name in tenants[1:])
    assert data(after, "new") not in [data(before, name) for name in tenants]


def test_a_generated_name_and_key_stay():
    named = config_map("job-{{ randAlpha 6 | lower }}", data={"k{{ randNumeric 9 }}": "v"})
    passes = Passes()
    first = passes.render(stream(named))
    after = passes.render(stream(config_map("more-{{ randAlpha 6 | lower }}"), named))
    assert len(after) == 2
    assert first.items() <= after.items()


def test_a_certificate_follows_its_names_and_its_ca_stays():
    passes = Passes()
    first = data(passes.render(CERTIFICATES, host="a"), "tls")
    moved = '{{ $other := genCA "ca" 30 }}\n' + login(ca="{{ b64enc $other.Cert }}") + "---\n"
    assert data(passes.render(moved + CERTIFICATES, host="a"), "tls") == first

    renamed = data(passes.render(CERTIFICATES, host="b"), "tls")
    assert renamed["ca"] == first["ca"]
    ca, certificate = (x509.load_pem_x509_certificate(renamed[k].encode()) for k in ("ca", "crt"))
    certificate.verify_directly_issued_by(ca)
    assert renamed["crt"] != first["crt"]


def test_a_salt_stays_with_its_password():
    source = "{{ $p := randAlphaNum 16 }}\n" + login(p="{{ $p }}", h="{{ htpasswd `u` $p }}")
    passes = Passes()
    first = data(passes.render(source))
    assert data(passes.render(login("new", p=PASSWORD) + "---\n" + source)) == first


def test_the_time_moves_only_with_the_edition():
    source, passes = (
        login(a="{{ now }}", b="{{ now.UnixNano }}", c="{{ date `05.000` nil }}"),
        Passes(),
    )
    first = data(passes.render(source, edition="1"))
    assert data(passes.render(source, edition="1", history={"rotated": ["*"]})) == first
    assert data(passes.render(source, edition="2"))["b"] > first["b"]


def test_rotating_one_object_renews_its_values_with_their_copies():
    source = "{{ $p := randAlphaNum 16 }}\n" + stream(
        login(a="{{ $p }}"), login("other", a=PASSWORD), with_checksum("{{ sha256sum $p }}")
    )
    passes = Passes()
    before = passes.render(source)
    after = passes.render(source, history={"rotated": ["secret/login"]})
    assert data(after) != data(before)
    assert checksum(after) == sha256(data(after)["a"])
    assert after["other"] == before["other"]


@pytest.mark.parametrize(
    ("engine", "text"),
    [
        ("gotemplate", PASSWORD),
        ("gotemplate", "{{ randAscii 20 | b64enc }}"),
        ("gotemplate", f"postgres://app:{PASSWORD}@db/{{{{ uuidv4 }}}}"),
        ("gotemplate", f"a = {PASSWORD}\nb = {PASSWORD}\na = {PASSWORD}\n"),
        ("gotemplate", "{{ randBytes 32 }}-{{ randInt 1 100000 }}"),
        ("gotemplate", "{{ printf `app:%s` (randAlphaNum 16) | b64enc }}"),
        ("gotemplate", "{{ print (randAlpha 8) (randNumeric 4) | shuffle }}"),
        ("gotemplate", "{{ randAlphaNum 16 | lower }}"),
        ("gotemplate", "{{ randAlphaNum 16 | sha256sum }}"),
        ("gotemplate", "{{ uuidv4 | replace `-` `` | trunc 20 }}"),
        ("gotemplate", "{{ randAlphaNum 16 | htpasswd `app` }}"),
        ("gotemplate", "{{ genPrivateKey `ecdsa` | b64enc }}"),
        ("jinja2", CHARACTERS),
        ("jinja2", "{{ range(99999) | random }}-{{ range(9999) | random }}"),
        ("jinja2", "{% filter sha256 %}" + CHARACTERS.replace("'", '"') + "{% endfilter %}"),
    ],
)
def test_without_a_record_the_live_value_stays(engine, text):
    source = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  a: |-\n"
    source += "".join(f"    {line}\n" for line in text.splitlines())
    passes = Passes(engine)
    first = data(passes.render(source))
    passes.forget()
    assert data(passes.render(source)) == first
    assert data(passes.render(source + "  b: more\n")) == first | {"b": "more"}


def test_a_value_that_is_read_back_reaches_new_copies_and_an_edited_line():
    def source(host, **more):
        url = f"postgres://app:{{{{ $p }}}}@{host}"
        return "{{ $p := randAlphaNum 16 }}\n" + login(url=url, **more)

    passes = Passes()
    password = data(passes.render(source("old")))["url"][15:31]
    passes.forget()
    assert data(passes.render(source("another", hash="{{ sha256sum $p }}"))) == {
        "url": f"postgres://app:{password}@another",
        "hash": sha256(password),
    }


def test_a_lost_value_fails_only_where_it_is_needed_in_a_new_way():
    def source(**data):
        return "{{ $p := randAlphaNum 16 }}\n" + login(hash="{{ sha256sum $p }}", **data)

    passes = Passes()
    first = data(passes.render(source()))["hash"]
    passes.forget()
    assert data(passes.render(source(copy="x {{ sha256sum $p }}")))["copy"] == f"x {first}"
    with pytest.raises(Fault, match=r"Secret login: data\.plain needs .* rotate"):
        passes.render(source(plain="{{ $p }}"))
    renewed = data(passes.render(source(plain="{{ $p }}"), history={"rotated": ["*"]}))
    assert renewed["hash"] == sha256(renewed["plain"]) != first


def test_a_ca_whose_key_is_lost_stays_but_signs_nothing_new():
    passes = Passes()
    first = passes.render(CERTIFICATES, host="a")
    passes.forget()
    assert passes.render(CERTIFICATES, host="a") == first
    copied = passes.render(CERTIFICATES + "  plain: {{ quote $ca.Cert }}\n", host="a")
    assert data(copied, "trust")["plain"] == data(first, "tls")["ca"]
    with pytest.raises(Fault, match="rotate"):
        passes.render(CERTIFICATES, host="b")


def test_without_a_record_the_time_stays_if_nothing_has_changed():
    source, passes = (
        stream(with_checksum("{{ now | date `2006-01-02T15:04:05.000000` }}")),
        Passes(),
    )
    first = checksum(passes.render(source))
    passes.forget()
    assert checksum(passes.render(source, history=UNCHANGED)) == first
    assert checksum(passes.render(source)) == first
    assert checksum(passes.render(source, unused="changed")) > first


def test_a_checksum_that_never_agreed_restarts_no_pod_until_something_changes():
    def source(more=""):
        digest = with_checksum(f"{{{{ print $p `{more}` | sha256sum }}}}")
        return "{{ $p := randAlphaNum 16 }}\n" + stream(login(a="{{ $p }}"), digest)

    passes = Passes()
    password = data(passes.render(source()))["a"]
    passes.live["web"] = with_checksum(sha256("another"))
    passes.forget()
    assert checksum(passes.render(source(), history=UNCHANGED)) == sha256("another")
    assert checksum(passes.render(source())) == sha256("another")
    assert checksum(passes.render(source("more"))) == sha256(password + "more")


@pytest.mark.parametrize(
    "edited", ["hunter2", "from-a-file\n", "it's, {not: yaml} #1", 'x"\n---\nkind: Role']
)
def test_a_value_that_someone_has_set_is_taken_as_text(edited):
    source = "{{ $p := randAlphaNum 16 }}\napiVersion: v1\nkind: Secret\nmetadata: {name: login}\n"
    source += 'stringData: {a: "{{ $p }}"}\n'
    passes = Passes()
    passes.render(source)
    del passes.live["login"]["stringData"]
    passes.live["login"]["data"] = {"a": base64.b64encode(edited.encode()).decode()}
    passes.forget()
    objects = passes.render(source)
    assert (list(objects), data(objects)) == (["login"], {"a": edited})


def test_a_create_only_object_needs_no_value():
    def source(**data):
        kept = annotated(secret("login", data=data), apply_policy="CreateOnly")
        return "{{ $p := randAlphaNum 16 }}\n" + stream(kept)

    passes = Passes()
    first = data(passes.render(source(hash="{{ sha256sum $p }}")))
    passes.forget()
    assert (
        data(passes.render(source(hash="{{ sha256sum $p }}", plain="{{ $p }}")))["hash"]
        == first["hash"]
    )


def test_values_stay_in_a_file_of_very_many_lines():
    def file(head):
        rows = '{{ repeat 6000 "row\\n" | nindent 4 }}'
        body = f"    {head}\n    first: {PASSWORD}{rows}\n    second: {PASSWORD}\n"
        return (
            f"apiVersion: v1\nkind: Secret\nmetadata: {{name: login}}\nstringData:\n  a: |\n{body}"
        )

    passes = Passes()
    before = data(passes.render(file("old")))["a"]
    passes.forget()
    assert data(passes.render(file("old")))["a"] == before

    head, rest = data(passes.render(file(f"new: {PASSWORD}")))["a"].split("\n", 1)
    assert (head[:5], rest) == ("new: ", before.removeprefix("old\n"))
