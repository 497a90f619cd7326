"""The model's Templates and instances, as manifests."""

from tests.chaos.accounts import APPLY_AS
from tests.chaos.model import BASE, HOME, WIDGETS
from tests.support import manifests
from tests.support.helm_repositories import package_chart
from tests.support.manifests import API_VERSION, EVERYWHERE, GROUP

SERVED = "chaos.example.com/served"
NOTE = "chaos.example.com/note"

# $c is the context: the root of a Go template's, or a chart's values.
_PREAMBLE = """\
{{ $name := $c.instance.name }}{{ $tier := dig "labels" "tier" "" $c.instance }}
{{ $inputs := printf "%s/%s/%s" $c.parameters.count $tier (join "," $c.parameters.peers) }}
"""
_GENERATED = "generated: {{ randAlphaNum 12 | quote }}"
_CREATE_ONLY = f"revision: once, inputs: once, {_GENERATED}, {GROUP}/apply-policy: CreateOnly"
_DISPOSABLE = f"{GROUP}/deletion-policy: Delete"
_CLAIM = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } }"
# No claim is ever bound here.
CLAIMS_ARE_HEALTHY = {"match": {"kind": "PersistentVolumeClaim"}, "health": {"current": "true"}}
_CHART_VALUES = """\
{{ $instance := pick .instance "name" "namespace" "labels" }}
{{ dict "instance" $instance "parameters" .parameters | toYaml }}"""
_EVENT = "type: Normal\nreason: Noted\naction: Note\nreportingInstance: campaign\n"
_EVENT += 'eventTime: "2026-01-01T00:00:00.000000Z"\n'
_SUBJECT = "{kind: ConfigMap, name: subject, namespace: {{ $c.instance.namespace | quote }} }"
_NOTES = (
    ("v1", f"{_EVENT}involvedObject: {_SUBJECT}\nreportingComponent: example.com/chaos"),
    ("events.k8s.io/v1", f"{_EVENT}regarding: {_SUBJECT}\nreportingController: example.com/chaos"),
)
_WIDGET_GROUP = WIDGETS.partition(".")[2]
_DEFINITION = f"""\
spec:
  group: {_WIDGET_GROUP}
  scope: Namespaced
  names: {{kind: Widget, plural: widgets}}
  versions:
  - {{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}} }} }}
  - {{name: v2, served: true, storage: false, schema: {{openAPIV3Schema: {{type: object}} }} }}"""
_LEAF = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .instance.name }}-leaf
  annotations:
    revision: {{ .parameters.revision | quote }}
    inputs: {{ .parameters.inputs | quote }}
"""
_FLAWED_ENDINGS = {
    "syntax": "{{ if }}\n",
    "field": "noSuchField: true\n",
    "kind": "---\napiVersion: example.com/v1\nkind: NoSuchKind\nmetadata: {name: unknown}\n",
}
_PARAMETERS = [
    {"name": "count", "value": "0"},
    {"name": "serial", "value": "0"},
    {"name": "defines", "value": "false"},
    {"name": "peers", "type": "array", "value": []},
]
_OUTPUT = {
    "name": "anchor",
    "from": {"apiVersion": "v1", "kind": "ConfigMap", "name": "{.instance.name}-anchor"},
    "fields": [{"name": "revision", "jsonPath": "{.metadata.annotations.revision}"}],
}


class Charts:
    """Publishes each Version that a chart's Template is given."""

    def __init__(self, repository, folder):
        self._repository = repository
        self._folder = folder
        self._published = set()

    def spec(self, version):
        number = f"1.0.{version.revision}"
        if version.flaw != "unpublished" and number not in self._published:
            # Under Helm 3 an unknown field is no flaw, but one of the wrong type is.
            text = _text(version).replace(_FLAWED_ENDINGS["field"], "immutable: sometimes\n")
            files = {"templates/all.yaml": "{{ $c := .Values }}" + text}
            self._repository.add(package_chart(self._folder, "app", files, number))
            self._published.add(number)
        return {"chart": self._repository.chart("app", number), "valuesTemplate": _CHART_VALUES}


def template_manifest(template, charts):
    if template.is_chart:
        engine = {"helm": charts.spec(template.version)}
    else:
        engine = {"gotemplate": "{{ $c := . }}" + _text(template.version)}
    return manifests.template(
        template.name,
        HOME,
        mode=template.mode,
        parameters=_PARAMETERS,
        targetNamespaces={"selector": {"matchLabels": {SERVED: "yes"}}},
        outputs=[_OUTPUT],
        objectRules=[CLAIMS_ARE_HEALTHY],
        **engine | APPLY_AS[template.identity],
    )


def fixed_template_manifests():
    parameters = [{"name": "revision"}, {"name": "inputs"}]
    return [
        manifests.template("leaf", HOME, _LEAF, parameters=parameters, targetNamespaces=EVERYWHERE),
        manifests.template(BASE, HOME, "# Nothing.", targetNamespaces=EVERYWHERE),
    ]


def base_manifest(namespace, works=True):
    of = {"metadata": {"name": BASE if works else "absent", "namespace": HOME}}
    return manifests.instance(BASE, namespace, of)


def instance_manifest(instance):
    values = {
        "count": str(instance.inputs.count),
        "serial": str(instance.serial),
        "defines": str(instance.defines_widgets).lower(),
    }
    services = {
        "apiVersion": "v1",
        "kind": "Service",
        "namespace": instance.namespace,
        "jsonPath": ".items[*].metadata.name",
    }
    source = {"name": "peers", "valueFrom": {"objectFieldRef": services}, "defaultValue": []}
    made = manifests.instance(
        *(instance.name, instance.namespace, instance.template.live, values),
        **{"dependsOn": [{"name": BASE}]} if instance.depends_on_base else {},
        parameters=[source] if instance.has_source else [],
        suspend=instance.suspended,
    )
    made["metadata"]["labels"] = {"tier": instance.inputs.tier}
    return made


def _text(version):
    marks = f'revision: "{version.revision}", inputs: {{{{ $inputs | quote }}}}'
    parts = _parts(version, marks)
    text = _PREAMBLE + _within(
        "range $index := until (atoi $c.parameters.count)",
        _document("ConfigMap", "item-{{ $index }}", marks),
    )
    text += _within(
        "range $peer := $c.parameters.peers",
        _document("Secret", "peer-{{ $peer }}", f"{_CREATE_ONLY}, {_DISPOSABLE}"),
    )
    text += _within('if eq $tier "premium"', _document("ServiceAccount", "premium", marks))
    if version.keepsake:
        suffix = f"keepsake-{version.keepsake}-{{{{ $c.parameters.serial }}}}"
        text += _document("ConfigMap", suffix, f"{marks}, {GROUP}/deletion-policy: Orphan")
    text += "".join(parts[part] for part in version.parts)
    anchor = _document("ConfigMap", "anchor", _in_wave(marks, 1, version))
    return text + anchor + _FLAWED_ENDINGS.get(version.flaw, "")


def _in_wave(marks, wave, version):
    return f'{marks}, {GROUP}/wave: "{wave}"' if version.has_waves else marks


def _parts(version, marks):
    revision = version.revision
    note_api, note = _NOTES[revision % 2]
    child = (
        f"spec:\n  templateRef: {{name: leaf, namespace: {HOME}}}\n  parameters:\n"
        f'  - {{name: revision, value: "{revision}"}}\n'
        "  - {name: inputs, value: {{ $inputs | quote }} }"
    )
    widget = _document("Widget", "widget", marks, api=f"{_WIDGET_GROUP}/v{1 + revision % 2}")
    definition = _document(
        *("CustomResourceDefinition", "", marks, _DEFINITION),
        api="apiextensions.k8s.io/v1",
        name=WIDGETS,
    )
    return {
        "settings": _document("ConfigMap", "settings", _in_wave(marks, -1, version)),
        "token": _document("Secret", "token", f"{marks}, {_GENERATED}", "stringData: {key: ours}"),
        "password": _document("Secret", "password", _CREATE_ONLY),
        "claim": _document("PersistentVolumeClaim", "claim", marks, _CLAIM),
        "scratch": _document("PersistentVolumeClaim", "scratch", f"{marks}, {_DISPOSABLE}", _CLAIM),
        "notice": _document("Secret", "notice", marks, "stringData: {key: ours}"),
        "runner": _document("ServiceAccount", "runner", marks),
        "note": _document("Event", "note", marks, f'  labels: {{{NOTE}: "yes"}}\n{note}', note_api),
        "sub": _document("TemplateInstance", "sub", marks, child, API_VERSION),
        "widget": _within('if eq $c.parameters.defines "true"', widget + definition),
    }


def _document(kind, suffix, annotations, rest="", api="v1", name=None):
    name = name or f"{{{{ $name }}}}-{suffix}"
    metadata = f"metadata:\n  name: {name}\n  annotations: {{ {annotations} }}"
    return f"---\napiVersion: {api}\nkind: {kind}\n{metadata}\n{rest}\n"


def _within(action, text):
    return f"{{{{ {action} }}}}\n{text}{{{{ end }}}}\n"
