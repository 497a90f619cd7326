"""The TemplateListing kind, which is what a published Template shows of itself."""

import hashlib
from typing import Any

from crds.base import Model, ObjectMeta
from crds.names import API_VERSION, LISTING_KIND
from crds.refs import ObjectRef, Subject
from crds.template import ParameterType, TargetNamespaces


class ListedParameter(Model):
    """A parameter that instances may set."""

    name: str
    """The parameter's name."""
    description: str | None = None
    """What it is for."""
    type: ParameterType | None = None
    """What a value must look like."""
    required: bool = False
    """Every instance must set it."""
    value: Any = None
    """The default, if the Template has it written out."""
    sourced: bool = False
    """True if the default is read from the cluster."""
    enum: list[Any] | None = None
    """The only values allowed."""
    pattern: str | None = None
    """What a scalar value must match."""


class TemplateListingSpec(Model):
    template: str
    """The Template, as namespace/name."""
    description: str
    """What the Template is for."""
    target_namespaces: TargetNamespaces | None = None
    """The Template's rules, with a digest for each namespace's name."""
    parameters: list[ListedParameter] = []
    """The parameters that a new instance may set."""
    other_parameters: list[str] = []
    """The parameters that only other revisions declare."""
    outputs: list[str] = []
    """The names of the outputs' fields."""


class TemplateListing(Model):
    """Lets tenants find and fill in a Template that they may not read. The operator writes it."""

    metadata: ObjectMeta
    spec: TemplateListingSpec
    """What is public of the Template."""


def listing_ref(template: Subject) -> ObjectRef:
    return ObjectRef(API_VERSION, LISTING_KIND, "", template.uid)


def veiled(namespace: str, template_uid: str) -> str:
    """Lets tenants test their own namespace against a list, without reading the others' names."""
    digest = hashlib.sha256(f"{template_uid} {namespace}".encode()).hexdigest()[:20]
    return namespace if namespace == "*" else digest
