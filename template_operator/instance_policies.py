"""The admission policies for all instances: deletion protection, and warnings of parameters."""

import asyncio

import structlog

from crds import names
from crds.base import Json
from crds.refs import CRD, CRD_API_VERSION, ObjectRef
from kube.client import BOOKKEEPER, Client
from kube.errors import KubeError, Rejected
from objects.data import DELETION_PROTECTED
from objects.policies import POLICY_API_VERSION, POLICY_KINDS

NAME_PREFIX = "template-operator-instances-"

_RETRY_OUTAGE, _RETRY_REFUSAL = 5, 300
_GIVEN = "object.spec.?parameters.orValue([]).map(p, p.name)"
_REF = "object.spec.templateRef"
_HOME = f"{_REF}.?namespace.orValue('')"
_IS_AT_HOME = f"{_HOME} in ['', request.namespace]"
_DECLARED = "params.spec.?parameters.orValue([])"

log = structlog.get_logger()


async def install_policies(kube: Client) -> None:
    """Returns once they are there. Meanwhile the finalizer alone protects an instance's objects."""
    while True:
        try:
            return await _install(kube)
        except KubeError as error:
            log.warning("can't install the policies for instances", error=str(error))
            await asyncio.sleep(_RETRY_REFUSAL if isinstance(error, Rejected) else _RETRY_OUTAGE)


async def _install(kube: Client) -> None:
    """They belong to the instances' CRD, so they hold as long as it does, and go with it."""
    ref = ObjectRef(CRD_API_VERSION, CRD[1], "", f"templateinstances.{names.GROUP}")
    uid = (await kube.get_metadata(ref))["metadata"]["uid"]
    owner = {"apiVersion": ref.api_version, "kind": ref.kind, "name": ref.name, "uid": uid}
    for suffix, (policy, binding) in _policies().items():
        name = NAME_PREFIX + suffix
        for kind, spec in zip(POLICY_KINDS, (policy, binding | {"policyName": name}), strict=True):
            metadata = {"name": name, "ownerReferences": [owner]}
            obj = {"apiVersion": POLICY_API_VERSION, "kind": kind, "metadata": metadata}
            await kube.apply(obj | {"spec": spec}, manager=BOOKKEEPER)


def _policies() -> dict[str, tuple[Json, Json]]:
    """Gives the specs of each policy and its binding."""
    protection = {
        "expression": "!oldObject.spec.?deletionProtection.orValue(false)",
        "message": DELETION_PROTECTED,
        "reason": "Forbidden",
    }
    return {
        "protection": (
            {"matchConstraints": _instances("DELETE"), "validations": [protection]},
            {"validationActions": ["Deny"]},
        ),
        # The API server offers such a policy only the Templates in the instance's own namespace.
        "parameters": _warning(
            names.TEMPLATE_KIND,
            f"{_IS_AT_HOME} && {_REF}.name == params.metadata.name",
            "params.?status.?rollout.?earlierParameters.orValue([])",
        ),
        "listed-parameters": _warning(
            names.LISTING_KIND,
            f"!({_IS_AT_HOME}) && {_HOME} + '/' + {_REF}.name == params.spec.template",
            "params.spec.?otherParameters.orValue([])",
        ),
    }


def _warning(kind: str, is_its_template: str, of_other_revisions: str) -> tuple[Json, Json]:
    """Only warns, since one commit may change a Template and its instances in either order."""
    variables = {
        "given": _GIVEN,
        "valid": f"{_DECLARED}.filter(p, !p.?disableOverride.orValue(false)).map(p, p.name)",
        "wrong": f"variables.given.filter(n, !(n in variables.valid || n in {of_other_revisions}))",
        "missing": f"{_DECLARED}.filter(p, p.?required.orValue(false)"
        " && !(p.name in variables.given)).map(p, p.name)",
    }
    conditions = {
        "its-template": is_its_template,
        "spec-changes": "oldObject == null || object.spec != oldObject.spec",
    }
    policy = {
        "failurePolicy": "Ignore",
        "paramKind": {"apiVersion": names.API_VERSION, "kind": kind},
        "matchConstraints": _instances("CREATE", "UPDATE"),
        "matchConditions": _named(conditions),
        "variables": _named(variables),
        "validations": [
            {
                "expression": "variables.wrong == []",
                "message": "the Template does not take one of these parameters",
                "messageExpression": "'the Template takes no parameter '"
                " + variables.wrong.join(', ') + '; it takes '"
                " + (variables.valid == [] ? 'none' : variables.valid.join(', '))",
            },
            {
                "expression": "variables.missing == []",
                "message": "a required parameter is missing",
                "messageExpression": "'the Template requires the parameter '"
                " + variables.missing.join(', ')",
            },
        ],
    }
    selected = {"selector": {}, "parameterNotFoundAction": "Allow"}
    return policy, {"validationActions": ["Warn"], "paramRef": selected}


def _instances(*operations: str) -> Json:
    rule = {"apiGroups": [names.GROUP], "apiVersions": ["*"], "resources": ["templateinstances"]}
    return {"resourceRules": [rule | {"operations": list(operations)}]}


def _named(expressions: dict[str, str]) -> list[Json]:
    return [{"name": name, "expression": source} for name, source in expressions.items()]
