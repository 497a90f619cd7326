"""JSONPath in kubectl's dialect: our own parser, building jsonpath-ng nodes."""

from rendering.jsonpath.parser import parse_path, parse_template
from rendering.jsonpath.steps import JsonPathError, Path, TooExpensive, limited_work
from rendering.jsonpath.template import NoMatch, PathTemplate

__all__ = [
    "JsonPathError",
    "NoMatch",
    "Path",
    "PathTemplate",
    "TooExpensive",
    "limited_work",
    "parse_path",
    "parse_template",
]
