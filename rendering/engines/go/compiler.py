"""gotpl's parser and compiler, with Go's rules for variables in loops and for `now.Year`."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rendering.engines.go.generators import SET_SITE
from rendering.engines.go.internals import (
    ActionNode,
    CompiledCommand,
    CompiledPipeline,
    Compiler,
    IfNode,
    ListNode,
    OpCode,
    Operand,
    OperandKind,
    Program,
    RangeNode,
    TemplateNode,
    WithNode,
    parse_template,
)
from rendering.generated.memory import may_generate

_LITERAL = r""""(?:[^"\\\n]|\\.)*+"|`[^`]*+`|'(?:[^'\\\n]|\\.)*+'|/\*(?s:.*?)\*/"""
_ACTION = re.compile(rf"\{{\{{(?:{_LITERAL}|[^}}])*+\}}\}}")
_NOW_WITH_FIELD = re.compile(rf"({_LITERAL})|(?<![\w.$])now(?=\.[A-Z])")
_STRING = re.compile(r'("(?:[^"\\\n]|\\.)*+")|' + _LITERAL)
_BYTE_ESCAPES = re.compile(r"((?:\\x[89a-fA-F][0-9a-fA-F]|\\[23][0-7]{2})+)|\\.")


def compile_source(source: str, name: str, functions: Iterable[str]) -> Program:
    """Raises gotpl's TemplateSyntaxError."""
    source = _ACTION.sub(_rewritten_action, source)
    tree = parse_template(source, name=name, functions=dict.fromkeys(functions))

    def program(body: ListNode, title: str, definitions: tuple[Program, ...] = ()) -> Program:
        return Program(_SiteCompiler(source).compile_list(body), title, definitions, source, name)

    definitions = tuple(program(each.body, each.name) for each in tree.definitions)
    return program(tree.root, name, definitions)


def _rewritten_action(action: re.Match[str]) -> str:
    """Rewrites what gotpl misreads: `now.Year` as `(now).Year`, and escaped UTF-8 bytes as text."""
    text = _NOW_WITH_FIELD.sub(lambda match: match[1] or "(now)", action[0])
    return _STRING.sub(
        lambda match: _BYTE_ESCAPES.sub(_character, match[1]) if match[1] else match[0], text
    )


def _character(escapes: re.Match[str]) -> str:
    if not escapes[1]:
        return escapes[0]
    try:
        return escapes[1].encode().decode("unicode_escape").encode("latin-1").decode()
    except UnicodeDecodeError:
        return escapes[0]


class _ScopedCompiler(Compiler):
    """Corrects two faults in how gotpl scopes variables.

    It keeps a loop's variables from one iteration to the next, and its `break` and `continue`
    don't close the `if` and `with` blocks that they jump out of.
    """

    def __init__(self) -> None:
        super().__init__()
        self._exits: list[OpCode] = []
        """What a `break` or `continue` at this point must undo, outermost first."""
        self._loop_body: ListNode | None = None
        self._with_body: ListNode | None = None

    def emit_if(self, node: IfNode) -> None:
        with self._undone_by(OpCode.POP_SCOPE):
            super().emit_if(node)

    def emit_with(self, node: WithNode) -> None:
        self._with_body = node.body
        with self._undone_by(OpCode.POP_SCOPE):
            super().emit_with(node)

    def emit_range(self, node: RangeNode) -> None:
        self._loop_body = node.body
        with self._undone_by(OpCode.POP_SCOPE):
            super().emit_range(node)

    def emit_list(self, root: ListNode) -> None:
        if root is self._loop_body:
            self._emit_iteration(root)
        elif root is self._with_body:
            with self._undone_by(OpCode.EXIT_WITH):
                super().emit_list(root)
        else:
            super().emit_list(root)

    def emit_loop_jump(self, source_start: int, *, is_break: bool) -> None:
        for opcode in reversed(self._exits):
            self.emit(opcode, None, source_start)
        super().emit_loop_jump(source_start, is_break=is_break)

    def _emit_iteration(self, body: ListNode) -> None:
        declares = any(
            isinstance(node, ActionNode) and node.pipeline.declarations for node in body.nodes
        )
        outer, self._exits = self._exits, [OpCode.POP_SCOPE] if declares else []
        if declares:
            self.emit(OpCode.PUSH_SCOPE, None, 0)
        super().emit_list(body)
        if declares:
            self.emit(OpCode.POP_SCOPE, None, 0)
        self._exits = outer

    @contextmanager
    def _undone_by(self, opcode: OpCode) -> Iterator[None]:
        self._exits.append(opcode)
        yield
        self._exits.pop()


class _SiteCompiler(_ScopedCompiler):
    """Has the program tell the tape the text of each action that may generate a value."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self._source = source

    def emit_node(self, node: TemplateNode) -> None:
        pipeline = getattr(node, "pipeline", None)
        if pipeline and may_generate(text := self._source[pipeline.start : pipeline.end]):
            site = Operand(OperandKind.STRING, " ".join(text.split()))
            command = CompiledCommand((Operand(OperandKind.FUNCTION, SET_SITE), site))
            self.emit(OpCode.EVAL_PIPELINE, CompiledPipeline((), False, (command,)), node.start)
        super().emit_node(node)
