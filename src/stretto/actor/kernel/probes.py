"""Probes are where running code can be held or stopped: at function entry, loop heads and between statements.

Each is `if __probe__: __probe__()`, which costs one look at a global while nothing is wanted.
"""

import ast
import builtins
import inspect
import linecache
import re
import threading
from contextvars import ContextVar
from types import CodeType
from typing import Any

from stretto.actor.kernel.secrets import Revealing

PROBE = "__probe__"
VARIES = "__varies__"
VALUE = "__value__"
EFFECT = "__effect__"
# Calls whose results differ on a replay, and with them the arguments by which an effect is known.
_VARYING = re.compile(
    r"(^|\.)(time|time_ns|now|utcnow|today|ctime|uuid[147]|urandom|token_\w+|make_msgid|formatdate|mkstemp|mkdtemp"
    r"|random|rand\w*|choices?|shuffle|sample|uniform|default_rng)$|(^|\.)(random|secrets)\.|^time\.\w+time$"
)
in_effect: ContextVar[bool] = ContextVar("in_effect", default=False)


class Interrupted(BaseException):
    """Stops a cell.

    No `except Exception` catches it, and it is raised again at every probe until the cell has ended.
    """


class Gate:
    """What the probes consult."""

    def __init__(self) -> None:
        self.stopping = False
        self._open = threading.Event()
        self._namespaces: list[dict[str, Any]] = []
        self._set(None)
        vars(builtins)[PROBE] = None  # for a cell that clears its globals

    def watch(self, namespace: dict[str, Any]) -> None:
        self._namespaces.append(namespace)
        namespace[PROBE] = self._namespaces[0].get(PROBE)

    def hold(self) -> None:
        self._open.clear()
        self._set(self.probe)

    def stop(self) -> None:
        self.stopping = True
        self._set(self.probe)
        self._open.set()

    def release(self) -> None:
        self.stopping = False
        self._set(None)
        self._open.set()

    def probe(self, next_item: bool = False) -> bool:
        """An effect that has begun is let finish, so that its outcome is known, unless it goes through items itself."""
        if next_item or not in_effect.get():
            self._open.wait()
            if self.stopping:
                raise Interrupted
        return True

    def _set(self, probe: object) -> None:
        for namespace in self._namespaces[:]:
            namespace[PROBE] = probe


def compiled(source: str, name: str, secrets: dict[str, str] | None = None) -> CodeType:
    """The value of a last expression is left in VALUE."""
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    tree = ast.parse(source, name)
    tree = _Probing().visit(Revealing(secrets).visit(tree) if secrets else tree)
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        tree.body[-1] = ast.copy_location(ast.Assign([ast.Name(VALUE, ast.Store())], last.value), last)
    ast.fix_missing_locations(tree)
    return compile(tree, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)  # type: ignore[no-any-return]


def awaits(code: CodeType) -> bool:
    return bool(code.co_flags & inspect.CO_COROUTINE)


def _call(name: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(args), [])


def _unless_unset(name: str) -> ast.expr:
    """`not name or name()`, which is always true."""
    return ast.BoolOp(ast.Or(), [ast.UnaryOp(ast.Not(), ast.Name(name, ast.Load())), _call(name)])


def _probe(at: ast.AST, next_item: bool = False) -> ast.stmt:
    arguments = [ast.Constant(True)] if next_item else []
    probe = ast.If(ast.Name(PROBE, ast.Load()), [ast.Expr(_call(PROBE, *arguments))], [])
    for node in ast.walk(probe):
        ast.copy_location(node, at)
    return probe


class _Probing(ast.NodeTransformer):
    def visit_Module(self, node: ast.Module) -> ast.Module:
        self.generic_visit(node)
        futures = [at for at, each in enumerate(node.body, 1) if getattr(each, "module", None) == "__future__"]
        first = max(futures, default=0)
        node.body[first:] = [part for each in node.body[first:] for part in (_probe(each), each)]
        return node

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        for each in node.decorator_list:
            if isinstance(each, ast.Name) and each.id == "effect":  # which may have become a variable's name
                each.id = EFFECT
        # Another compiler, such as Numba, would refuse a probe.
        if not any(re.search(r"jit\b|vectorize\b", ast.unparse(each)) for each in node.decorator_list):
            self.generic_visit(node)
            node.body.insert(ast.get_docstring(node) is not None, _probe(node.body[0]))
        return node

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> ast.AST:
        self.generic_visit(node)
        node.body.insert(0, _probe(node.body[0], not isinstance(node, ast.While)))
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = _function
    visit_For = visit_AsyncFor = visit_While = _loop

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.ifs.insert(0, _unless_unset(PROBE))
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = ""
        part = node.func
        while isinstance(part, ast.Attribute):
            name = f".{part.attr}{name}"
            part = part.value
        self.generic_visit(node)
        if _VARYING.search(getattr(part, "id", "") + name):
            return ast.copy_location(ast.BoolOp(ast.And(), [_unless_unset(VARIES), node]), node)
        return node
