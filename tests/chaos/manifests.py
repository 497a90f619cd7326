"""The model's Templates and instances, as manifests."""

from tests.chaos.model import PARTS
from tests.support import manifests
from tests.support.manifests import EVERYWHERE, GROUP

HOME = "platform"

_OBJECT = """\
---
apiVersion: v1
kind: {kind}
metadata:
  name: {{{{ $.instance.name }}}}-{suffix}
  annotations:
    revision: "{revision}"
    count: "{{{{ $.parameters.count }}}}"
"""
_FLAWED_ENDINGS = {
    "syntax": "{{ if }}\n",
    "field": "noSuchField: true\n",
    "kind": "---\napiVersion: example.com/v1\nkind: NoSuchKind\nmetadata: {name: unknown}\n",
}
_OUTPUT = {
    "name": "anchor",
    "from": {"apiVersion": "v1", "kind": "ConfigMap", "name": "{.instance.name}-anchor"},
    "fields": [{"name": "revision", "jsonPath": "{.metadata.annotations.revision}"}],
}


def template_manifest(template):
    return manifests.template(
        template.name,
        HOME,
        mode=template.mode,
        gotemplate=_text(template.version),
        parameters=[{"name": "count", "value": "0"}, {"name": "serial", "value": "0"}],
        targetNamespaces=EVERYWHERE,
        outputs=[_OUTPUT],
    )


def instance_manifest(instance):
    values = {"count": str(instance.count), "serial": str(instance.serial)}
    return manifests.instance(instance.name, instance.namespace, instance.template.live, values)


def _text(version):
    def document(kind, suffix):
        return _OBJECT.format(kind=kind, suffix=suffix, revision=version.revision)

    text = "{{ range $index := until (atoi .parameters.count) }}\n"
    text += document("ConfigMap", "item-{{ $index }}") + "{{ end }}\n"
    if version.keepsake:
        text += document("ConfigMap", f"keepsake-{version.keepsake}-{{{{ .parameters.serial }}}}")
        text += f"    {GROUP}/deletion-policy: Orphan\n"
    text += "".join(document(PARTS[part], part) for part in version.parts)
    return text + document("ConfigMap", "anchor") + _FLAWED_ENDINGS.get(version.flaw, "")
