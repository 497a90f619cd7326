"""Everything that we use of gotpl beyond its top-level API. No other module imports these.

They can change in any release of gotpl, so check this list when its pin moves.
"""

from gotime.go import Time as GoTime
from gotpl._compat.gofmt.go import sprintf
from gotpl.compile.compiler import _Compiler as Compiler
from gotpl.compile.instructions import (
    CompiledCommand,
    CompiledPipeline,
    OpCode,
    Operand,
    OperandKind,
    Program,
)
from gotpl.funcs.sprig import dates, defaults, lists, numeric, strings, text_func_map
from gotpl.funcs.sprig._values import NilSlice
from gotpl.funcs.sprig.crypto import Certificate
from gotpl.funcs.sprig.semver import Version as SprigVersion
from gotpl.funcs.sprig.semver import semver as parse_semver
from gotpl.parse.nodes import ActionNode, IfNode, ListNode, RangeNode, TemplateNode, WithNode
from gotpl.parse.parser import parse_template
from gotpl.runtime.callables import PreparedFunctionRegistry
from gotpl.runtime.linked import LinkedProgram, link_program
from gotpl.runtime.results import unwrap_function_result
from gotpl.runtime.sync_vm import _execution_function_registry as function_registry
from gotpl.runtime.sync_vm import render_linked_program
from gotpl.runtime.values import UNTYPED_NIL

__all__ = [
    "UNTYPED_NIL",
    "ActionNode",
    "Certificate",
    "CompiledCommand",
    "CompiledPipeline",
    "Compiler",
    "GoTime",
    "IfNode",
    "LinkedProgram",
    "ListNode",
    "NilSlice",
    "OpCode",
    "Operand",
    "OperandKind",
    "PreparedFunctionRegistry",
    "Program",
    "RangeNode",
    "SprigVersion",
    "TemplateNode",
    "WithNode",
    "dates",
    "defaults",
    "function_registry",
    "link_program",
    "lists",
    "numeric",
    "parse_semver",
    "parse_template",
    "render_linked_program",
    "sprintf",
    "strings",
    "text_func_map",
    "unwrap_function_result",
]
