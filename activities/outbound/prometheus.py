"""Asks Prometheus for the values of a query at this moment."""

import math

import orjson

from activities.outbound.calls import CallFailed, post, read_secret
from activities.runtime.toolbox import Toolbox
from crds.controls import PrometheusQuery


async def extremes_of(
    tools: Toolbox, namespace: str, server: PrometheusQuery, query: str
) -> tuple[str, ...]:
    """Returns the lowest and the highest value, and NaN if a series has that. Raises CallFailed."""
    secret = (
        await read_secret(tools, namespace, server.secret_ref.name) if server.secret_ref else {}
    )
    url = f"{server.address.rstrip('/')}/api/v1/query"
    values = _values_in(await post(tools, namespace, url, secret, data={"query": query}))
    numbers = sorted(value for value in values if not math.isnan(value))
    nan = ["NaN"] * (len(numbers) < len(values))
    return (*dict.fromkeys(map(repr, numbers[:1] + numbers[-1:])), *nan)


def _values_in(reply: bytes) -> list[float]:
    try:
        match orjson.loads(reply):
            # A store that lacks some of its data says so, and gives the rest.
            case {"status": "success", "warnings": [_, *_]}:
                raise CallFailed("the server warns that the result may be incomplete")
            case {"status": "success", "data": {"resultType": "vector", "result": list(series)}}:
                return [float(each["value"][1]) for each in series]
            case {"status": "success", "data": {"resultType": "scalar", "result": [_, value]}}:
                return [float(value)]
    except (LookupError, TypeError, ValueError):
        pass
    raise CallFailed("the reply is neither a vector nor a scalar of Prometheus")
