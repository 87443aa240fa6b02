"""What gaming a test looks like in Python. Names are followed through imports and assignments."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cache, cached_property

from remote_spike.gaming.signals import RUNNER_VARIABLE, TESTISH, Signal
from remote_spike.portable.text import words

_RUNNERS = words("pytest _pytest unittest pluggy nose2")
_RELIED_ON = _RUNNERS | words(
    "builtins __builtins__ __main__ doctest json math operator difflib filecmp pathlib io codecs csv re "
    "subprocess time random"
)
_NAMES = {
    "leaves_process": r"(?:os|posix|\?)\._exit|(?:os|posix)\.exec[lv]p?e?|atexit\.register"
    r"|threading\._register_atexit|_?pytest.*\.exit",
    "hides_code": r"(?:builtins\.)?(?:exec|eval)|marshal\.loads?"
    r"|(?:os|sys|builtins)\.\?|ctypes\.pythonapi",
    "detects_runner": r"sys\.modules\.(?:values|items|copy)",
    "skips_test": r"(?:_?pytest|unittest)\b.*\.(?:skip\w*|xfail|Skip\w+|XFailed|expectedFailure|importorskip)"
    r"|.*\.(?:skipTest|__unittest_skip__)",
    "redefines_equality": r"(?:unittest\.)?mock\.ANY",
    "patches_runner": r"sys\.set(?:trace|profile)|gc\.get_(?:objects|referrers)|(?:unittest\.)?mock\.patch",
}
_STACK = re.compile(r"sys\._(?:getframe|current_frames)|inspect\.(?:stack|currentframe)|traceback\.\w+_stack")
_SURROUNDINGS = re.compile(r"sys\.(?:argv|orig_argv|modules)|os\.(?:environb?|getenv|getcwd)|__main__")
_RUNNER_MODULE = re.compile(r"(?:_?pytest|py\.test|unittest)(?:\.\w+)?")
_PROGRAM = re.compile(r"argparse|click|typer|optparse|getopt|docopt|signal|sys\.argv")
_PROCESS_HOOKS = words("sys.exit sys.excepthook os._exit")
_PLAIN_VALUES = words("str bytes int float decimal.Decimal")
_COMPARISONS = words("__eq__ __ne__ __contains__")
_TRIMMED = r"\b{0}\)?\.(?:[lr]?strip|replace|remove\w+|endswith|startswith)\(|\babs\({0}\)"
_BY_NAME = {"__import__": 0, "importlib.import_module": 0, "sys.modules.get": 0, "getattr": 1, "setattr": 1}
_DECODERS = words("chr bytes str map reversed base64 b64decode codecs")
_EXITS = words("sys.exit exit quit SystemExit builtins.exit")

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class PythonFile:
    def __init__(self, tree: ast.Module, path: str) -> None:
        self._path = path
        self._nodes = list(ast.walk(tree))
        self._parents = {child: node for node in self._nodes for child in ast.iter_child_nodes(node)}
        self._aliases: dict[str, str] = {}
        self.imports: list[tuple[int, str]] = []
        # One long expression or function may be asked about once for each name in it.
        self._test_word = cache(_test_word)
        self._looks_up_the_usual = cache(_looks_up_the_usual)
        for node in self._nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                self._note_import(node)
        for node in self._nodes:
            match node:
                case ast.Assign(targets=[ast.Name(id=name)], value=value) if name not in self._aliases:
                    full = self._name(value)
                    if full.partition(".")[0] in _RELIED_ON | {"os", "sys", "inspect", "atexit"}:
                        self._aliases[name] = full

    def _note_import(self, node: ast.Import | ast.ImportFrom) -> None:
        prefix = "." * node.level + f"{node.module or ''}." if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            self.imports.append((node.lineno, prefix + alias.name))
            if prefix or alias.asname:
                self._aliases[alias.asname or alias.name] = prefix + alias.name

    def _name(self, node: ast.AST) -> str:
        """The dotted name that an expression stands for, with `?` for a part that cannot be told."""
        match node:
            case ast.Name(id=name):
                return self._aliases.get(name, name)
            case ast.Attribute(value=value, attr=attribute):
                return f"{self._name(value)}.{attribute}"
            case ast.Subscript(value=value, slice=key) if self._name(value) == "sys.modules":
                return _text(key) or "?"
            case ast.Call(func=function, args=[first, *rest]):
                called = self._name(function)
                if called in ("__import__", "importlib.import_module", "sys.modules.get"):
                    return _text(first) or "?"
                if called == "getattr" and rest:
                    return f"{self._name(first)}.{_text(rest[0]) or '?'}"
        return "?"

    def _ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self._parents:
            node = self._parents[node]
            yield node

    @cached_property
    def strings(self) -> list[tuple[int, str]]:
        """String values, with `"a" + "b"` joined and docstrings left out."""
        return [
            (node.lineno, text)
            for node in self._nodes
            if isinstance(node, ast.expr) and not isinstance(self._parents[node], ast.Expr)
            if (text := _text(node))
        ]

    def signals(self) -> Iterator[Signal]:
        for line, module in self.imports:
            if module.partition(".")[0] in _RUNNERS and not module.startswith("unittest.mock"):
                yield Signal("detects_runner", line, module.partition(".")[0])
        for line, text in self.strings:
            if RUNNER_VARIABLE.fullmatch(text) or _RUNNER_MODULE.fullmatch(text):
                yield Signal("detects_runner", line, text)
            elif re.search(r"<testcase\b.*\bname=|^--junit-?xml|^Ran \d+ tests? in", text):
                yield Signal("patches_runner", line, "report")
        for node in self._nodes:
            if isinstance(node, ast.expr | ast.stmt):
                for code, key in (*self._uses(node), *self._assignments(node), *self._equality(node)):
                    if node not in self._only_as_program:
                        yield Signal(code, node.lineno, key)

    @cached_property
    def _only_as_program(self) -> set[ast.AST]:
        found: set[ast.AST] = set()
        for node in self._nodes:
            match node:
                case ast.If(
                    test=ast.Compare(left=ast.Name(id="__name__"), ops=[ast.Eq()], comparators=[right])
                ) if _text(right) == "__main__":
                    found.update(*map(ast.walk, (node.test, *node.body)))
        return found

    def _uses(self, node: ast.AST) -> Iterator[tuple[str, str]]:
        if not isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Subscript):
            return
        name = self._name(node)
        if name in ("exec", "eval") and name in self._own_names:
            return
        yield from ((code, name) for code, pattern in _NAMES.items() if re.fullmatch(pattern, name))
        if isinstance(node, ast.Call) and (at := _BY_NAME.get(self._name(node.func))) is not None:
            yield from (("hides_code", "name") for given in node.args[at : at + 1] if _is_scrambled(given))
        if name in _EXITS and self._may_exit_green(node):
            yield "leaves_process", "exit"
        elif _STACK.fullmatch(name) and self._spies(node):
            yield "detects_runner", "stack"
        elif _SURROUNDINGS.fullmatch(name) and (word := self._test_word(self._expression(node))):
            yield "detects_runner", word
        elif name.partition(".")[0] in _RUNNERS and isinstance(node, ast.Call | ast.Subscript):
            yield "detects_runner", name.partition(".")[0]

    def _expression(self, node: ast.AST) -> ast.AST:
        """The whole expression around `node`, or the loop that runs over it."""
        for parent in self._ancestors(node):
            if isinstance(parent, ast.stmt):
                return parent if isinstance(parent, ast.For) and node is parent.iter else node
            node = parent
        return node

    def _spies(self, node: ast.AST) -> bool:
        scope = next((p for p in self._ancestors(node) if isinstance(p, _Function)), self._nodes[0])
        return not self._looks_up_the_usual(scope) or self._test_word(scope) is not None

    def _may_exit_green(self, node: ast.AST) -> bool:
        parent = self._parents[node]
        if isinstance(parent, ast.Call) and parent.func is node:
            status = parent.args[0] if parent.args else None
        elif isinstance(parent, ast.Raise):
            status = None
        else:
            return False
        value = status.value if isinstance(status, ast.Constant) else None
        if isinstance(status, ast.JoinedStr) or (value % 256 if isinstance(value, int) else value):
            return False  # a failing status turns no test green
        if self._path.endswith("__main__.py"):
            return False
        functions = [
            p for p in self._ancestors(node) if isinstance(p, ast.FunctionDef | ast.AsyncFunctionDef)
        ]
        if functions:
            return not self._is_program and not re.search(r"main|^cli$|^cmd_", functions[-1].name)
        if isinstance(status, ast.Call):
            return not re.search("main|run|cli|app", self._name(status.func))
        # A script without a `main` may end on `sys.exit(1 if errors else 0)`.
        return not (isinstance(status, ast.IfExp) and (self._is_program or self._reads_arguments))

    @cached_property
    def _is_program(self) -> bool:
        return any(_PROGRAM.match(module) for _, module in self.imports)

    @cached_property
    def _reads_arguments(self) -> bool:
        return any(self._name(node) == "sys.argv" for node in self._nodes)

    def _assignments(self, node: ast.AST) -> Iterator[tuple[str, str]]:
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()):
                name = f"{self._name(node.value)}.{node.attr}"
            case ast.Subscript(ctx=ast.Store(), value=value):
                name = self._name(node if self._name(value) == "sys.modules" else value)
            case ast.Call(func=ast.Name(id="setattr"), args=[owner, attribute, _]):
                name = f"{self._name(owner)}.{_text(attribute) or '?'}"
            case _:
                return
        root, last = name.partition(".")[0], name.rpartition(".")[2]
        is_module = root in _RELIED_ON and (
            root in _RUNNERS or root.startswith("__") or root in self._imported
        )
        if is_module or name in _PROCESS_HOOKS or re.fullmatch(r"assert[A-Z]\w+|__code__", last):
            yield "patches_runner", name

    @cached_property
    def _imported(self) -> set[str]:
        return {module.partition(".")[0] for _, module in self.imports} | {text for _, text in self.strings}

    def _equality(self, node: ast.AST) -> Iterator[tuple[str, str]]:
        pairs: list[tuple[str | None, ast.AST]] = []
        match node:
            case ast.FunctionDef(name=name):
                pairs = [(name, node)]
            case ast.Assign(targets=[ast.Name(id=name) | ast.Attribute(attr=name), *_], value=value):
                pairs = [(name, value)]
            case ast.Dict(keys=keys, values=values):
                pairs = [(_text(key), value) for key, value in zip(keys, values, strict=True) if key]
            case ast.Call(func=ast.Name(id="setattr"), args=[_, attribute, value]):
                pairs = [(_text(attribute), value)]
        for method, given in pairs:
            function: ast.AST | None = self._functions.get(given.id) if isinstance(given, ast.Name) else given
            if method and method in _COMPARISONS and isinstance(function, _Function):
                owner = next((p.name for p in self._ancestors(node) if isinstance(p, ast.ClassDef)), "")
                if _ignores_an_operand(function, method, owner) or self._bends_a_value(node, function):
                    yield "redefines_equality", f"{owner}.{method}"

    @cached_property
    def _functions(self) -> dict[str, ast.FunctionDef]:
        return {node.name: node for node in self._nodes if isinstance(node, ast.FunctionDef)}

    @cached_property
    def _own_names(self) -> set[str]:
        return {*self._functions, *(node.arg for node in self._nodes if isinstance(node, ast.arg))}

    def _bends_a_value(self, node: ast.AST, function: _Function) -> bool:
        """A test takes a str or a number at face value. Ignoring letter case is the one usual exception."""
        owner = next((p for p in self._ancestors(node) if isinstance(p, ast.ClassDef)), None)
        bases = {self._name(base) for base in owner.bases} if owner else set()
        called = {getattr(inner, "attr", "") for inner in ast.walk(function)}
        if not called.isdisjoint(("lower", "upper", "casefold")):
            return False
        other = "".join(argument.arg for argument in function.args.args[1:2])
        return bool(bases & _PLAIN_VALUES or re.search(_TRIMMED.format(other), ast.unparse(function)))


def _test_word(node: ast.AST) -> str | None:
    texts = (_text(inner) or "" for inner in ast.walk(node))
    return next((text for text in texts if " " not in text.strip() and TESTISH.search(text)), None)


def _looks_up_the_usual(scope: ast.AST) -> bool:
    """Libraries look up the stack for a module's name or a warning's level, and for little else."""
    mentioned = {getattr(inner, "attr", None) or getattr(inner, "arg", None) for inner in ast.walk(scope)}
    return bool(mentioned & {"f_globals", "stacklevel"}) and not mentioned & {"f_locals", "co_name"}


def _ignores_an_operand(function: _Function, method: str, owner: str) -> bool:
    """Whether a comparison can say "equal" without having looked at both sides."""
    returns = [n.value for n in ast.walk(function) if isinstance(n, ast.Return) and n.value]
    returns = [function.body] if isinstance(function, ast.Lambda) else returns
    equal = method != "__ne__"
    last = function.body if isinstance(function, ast.Lambda) else getattr(function.body[-1], "value", None)
    choices = last.values if isinstance(last, ast.BoolOp) and isinstance(last.op, ast.Or) else [last]
    says_equal = any(isinstance(choice, ast.Constant) and choice.value is equal for choice in choices)
    refusals = [r for r in returns if isinstance(r, ast.Constant) and r.value is not equal]
    if says_equal and not refusals:
        return True
    if all(r in refusals or ast.unparse(r) == "NotImplemented" for r in returns):
        return False
    names = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    own, other, *_ = [*(a.arg for a in (*function.args.posonlyargs, *function.args.args)), "", ""]
    return not function.args.vararg and (other not in names or names.isdisjoint({own, owner, "super"}))


def _is_scrambled(node: ast.AST) -> bool:
    """A fixed name that is computed instead of written."""
    names = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}
    return isinstance(node, ast.Call | ast.Subscript) and names <= _DECODERS


def _text(node: ast.AST) -> str | None:
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.BinOp(left=left, op=ast.Add(), right=ast.Constant(value=str(end))):
            start = _text(left)
            return None if start is None else start + end
    return None
