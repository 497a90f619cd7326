"""Where a parameter's value is read from."""

from typing import Self

from pydantic import Field, model_validator

from crds.base import Json, LabelSelector, Name, NamespaceName, SpecModel, count_set, require, rules
from crds.refs import ObjectRef

DEFAULT_NEEDS_SOURCE = "defaultValue needs valueFrom"
_ONE_SOURCE = "set exactly one of secretKeyRef, configMapKeyRef, objectFieldRef and outputRef"
_SELECTOR_ALONE = "namespaceSelector goes with neither name nor namespace"


class KeyRef(SpecModel):
    name: Name
    """The object's name."""
    key: Name
    """The key in its data."""
    namespace: NamespaceName | None = None
    """The object's namespace. Defaults to that of the instance or Template that names it."""


class ObjectFieldRef(SpecModel):
    model_config = rules(
        (
            "!has(self.namespaceSelector) || !(has(self.name) || has(self.__namespace__))",
            _SELECTOR_ALONE,
        )
    )

    api_version: Name
    """The source's apiVersion."""
    kind: Name
    """The source's kind."""
    json_path: str = Field(max_length=1024, pattern=r"^\.")
    """What to read. Starts with a dot, without braces. Without name, it starts at the list."""
    name: Name | None = None
    """Read this one object instead of a list."""
    namespace: NamespaceName | None = None
    """The source's namespace. For one object it defaults to that of the instance or Template, and
    for a list to all namespaces."""
    namespace_selector: LabelSelector | None = None
    """List only in the namespaces with these labels."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        narrowed = count_set(self.name, self.namespace) > 0
        require(self.namespace_selector is None or not narrowed, _SELECTOR_ALONE)
        return self


class OutputRef(SpecModel):
    instance: Name
    """The instance to read. It becomes a dependency, as with `dependsOn`."""
    field: Name
    """The field of its status.outputs."""
    key: Name | None = None
    """The entry of that field, if it has several."""
    namespace: NamespaceName | None = None
    """The instance's namespace. Defaults to this one's."""


class ValueSource(SpecModel):
    secret_key_ref: KeyRef | None = None
    """A key of a Secret."""
    config_map_key_ref: KeyRef | None = None
    """A key of a ConfigMap."""
    object_field_ref: ObjectFieldRef | None = None
    """A field of any object, or of a list of objects."""
    output_ref: OutputRef | None = None
    """An output of another instance. Not for a Template's default."""


class ValueFrom(ValueSource):
    model_config = rules(
        (
            "[has(self.secretKeyRef), has(self.configMapKeyRef), has(self.objectFieldRef),"
            " has(self.outputRef)].exists_one(set, set)",
            _ONE_SOURCE,
        )
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(count_set(*(ref for _, ref in self)) == 1, _ONE_SOURCE)
        return self

    def at_home(self, namespace: str) -> Self:
        """The same source, with the namespace spelled out where it is the default."""
        pinned = {
            field: ref.model_copy(update={"namespace": namespace})
            for field, ref in self
            if ref and ref.name and not ref.namespace
        }
        return self.model_copy(update=pinned)


def source_of(value_from: Json, home: str) -> ObjectRef:
    """Returns what a `valueFrom` reads. An empty namespace or name stands for all."""
    field, ref = next(iter(value_from.items()))
    if field == "outputRef":
        return ObjectRef.instance(ref.get("namespace") or home, ref["instance"])
    kind = {"secretKeyRef": "Secret", "configMapKeyRef": "ConfigMap"}.get(field) or ref["kind"]
    namespace = ref.get("namespace") or (home if "name" in ref else "")
    return ObjectRef(ref.get("apiVersion", "v1"), kind, namespace, ref.get("name", ""))
