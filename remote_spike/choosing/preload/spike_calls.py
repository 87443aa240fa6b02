"""Record the calls that tests make into the project, as source text. Nothing is pickled.

Each is a line of JSON: its source, where each name in that comes from, and how near it came to a change.
If the plan holds calls instead, the first call of a test is the moment to make those: see `spike_answers`.
"""

from __future__ import annotations

import ast
import atexit
import contextlib
import copy
import dis
import enum
import inspect
import json
import linecache
import os
import re
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

_LONGEST_SOURCE, _MOST_STEPS, _MOST_OF_ONE_FUNCTION = 1_500, 8, 500
_PLAIN = (type(None), bool, int, str, bytes)
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class Unwritable(Exception):
    """No source text would make this value again."""


class Made(NamedTuple):
    """An object that a recorded call gave, and the methods that have changed it since."""

    value: object  # held, so that no other object gets its id
    source: str
    names: dict[str, str]
    steps: list[str]


class Writer:
    """Writes one call, and collects the names that it needs."""

    def __init__(self, made: dict[int, Made]) -> None:
        self.names: dict[str, str] = {}
        self._made = made

    def value(self, value: Any) -> str:
        kind = type(value)
        if kind in _PLAIN:
            return repr(value)
        if kind is float:
            return repr(value) if value - value == 0 else f"float('{value}')"
        if kind in (list, tuple, set, frozenset, dict):
            return self._container(value)
        if isinstance(value, enum.Enum):
            return f"{self.value(kind)}.{value.name}"
        if inspect.isfunction(value) and value.__name__ == "<lambda>":
            return _lambda(value)
        if inspect.isclass(value) or inspect.isroutine(value):
            return self.name(value.__module__, value.__qualname__)
        if id(value) in self._made:
            return self.made(self._made[id(value)])
        if kind.__module__ == "builtins" and kind.__name__.endswith("_iterator"):
            return f"iter({self.value([item for item, _ in zip(copy.copy(value), range(100))])})"
        return self._by_repr(value)

    def made(self, made: Made) -> str:
        for name, place in made.names.items():
            self._use(name, place)
        return made.source

    def name(self, module: str, qualified: str) -> str:
        first = qualified.partition(".")[0]
        if "<" in qualified or not hasattr(sys.modules.get(module), first):
            raise Unwritable
        self._use(first, f"{module}:{first}")
        return qualified

    def _use(self, name: str, place: str) -> None:
        if self.names.setdefault(name, place) != place:
            raise Unwritable

    def _container(self, value: Any) -> str:
        if len(value) > _LONGEST_SOURCE // 3:
            raise Unwritable
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self.value(k)}: {self.value(v)}" for k, v in value.items()) + "}"
        items = [self.value(item) for item in value]
        if isinstance(value, (set, frozenset)):
            return f"{type(value).__name__}([{', '.join(sorted(items))}])"
        text = ", ".join(items)
        return f"[{text}]" if isinstance(value, list) else f"({text}{',' * (len(items) == 1)})"

    def _by_repr(self, value: object) -> str:
        """For a date, a Decimal, a dataclass and whatever else its own text makes again."""
        text, module = repr(value), sys.modules[type(value).__module__]
        scope = {module.__name__: module, **vars(module)}
        scope[module.__name__] = module  # `datetime` is the module, and not its class
        code = compile(text, "<repr>", "eval")
        if len(text) > _LONGEST_SOURCE or not eval(code, scope) == value:
            raise Unwritable
        for name in code.co_names:
            if name == module.__name__:
                self._use(name, f"{name}:")
            elif name in scope and re.search(rf"(?<![\w.]){name}\b", text):
                self._use(name, f"{module.__name__}:{name}")
        return text


class Call:
    """The call that made this frame. Raises if it cannot be written."""

    def __init__(self, frame: FrameType, made: dict[int, Made]) -> None:
        self.writer, self._frame = Writer(made), frame
        self.receiver: Made | None = None
        self.built: object = None  # by `__init__`
        self.step = ""  # what follows the receiver
        code, values = frame.f_code, frame.f_locals
        self._given = [values[name] for name in code.co_varnames[: code.co_argcount]]
        extra = iter(code.co_varnames[code.co_argcount + code.co_kwonlyargcount :])
        self._more = list(values[next(extra)]) if code.co_flags & inspect.CO_VARARGS else []
        self._keywords = dict(values[next(extra)]) if code.co_flags & inspect.CO_VARKEYWORDS else {}
        self.source = self._write(made)

    def _write(self, made: dict[int, Made]) -> str:
        first = [*self._given, *self._more, None][0]
        for module, name in self._names():
            owner = first if inspect.isclass(first) else type(first)
            member = inspect.getattr_static(owner, name, None)
            if function := self._running(member):
                return self._method(first, name, member, function, made)
            scope = vars(sys.modules[module])
            if function := self._running(scope.get(name)):
                return self.writer.name(module, name) + self._arguments(function, 0)
            for owner in filter(inspect.isclass, list(scope.values())):
                member = vars(owner).get(name)
                if isinstance(member, staticmethod) and (function := self._running(member)):
                    return f"{self.writer.value(owner)}.{name}{self._arguments(function, 0)}"
        raise Unwritable

    def _method(self, first: Any, name: str, member: Any, function: Any, made: dict[int, Made]) -> str:
        if name in ("__init__", "__new__"):
            self.built = first if name == "__init__" else None
            return self.writer.value(type(first) if name == "__init__" else first) + self._arguments(
                function, 1
            )
        is_property = not callable(member) and not isinstance(member, (classmethod, staticmethod))
        self.step = f".{name}" + ("" if is_property else self._arguments(function, 1))
        self.receiver = made.get(id(first))
        if not self.receiver or not self.receiver.steps:
            return self.writer.value(first) + self.step
        steps = (f"it{step}" for step in (*self.receiver.steps, self.step))
        return "; ".join([f"it = {self.writer.made(self.receiver)}", *steps])

    def _names(self) -> Iterator[tuple[str, str]]:
        """Where the function may be found. A decorator's frame goes by the name of what it wraps."""
        frame = self._frame
        yield frame.f_globals["__name__"], frame.f_code.co_name
        for value in filter(inspect.isfunction, map(frame.f_locals.get, frame.f_code.co_freevars)):
            yield value.__module__, value.__name__

    def _running(self, member: object, depth: int = 5) -> Any:
        """The function behind `member` whose frame this is, if any."""
        if member is None or not depth or getattr(member, "__code__", None) is self._frame.f_code:
            return member if depth else None
        inner = (getattr(member, link, None) for link in ("__func__", "fget", "func", "__wrapped__"))
        return next(filter(None, (self._running(each, depth - 1) for each in inner)), None)

    def _arguments(self, function: Any, skipped: int) -> str:
        """Those that have a default are given by name, and only if they differ from it."""
        code, write = self._frame.f_code, self.writer.value
        names = code.co_varnames[: code.co_argcount]
        defaults = dict(zip(reversed(names), reversed(function.__defaults__ or ())))
        count = (
            len(names) if self._more else max(len(names) - len(defaults), code.co_posonlyargcount, skipped)
        )
        if count == skipped < len(names) and self._given[count] is not defaults[names[count]]:
            count += 1  # the first argument reads better without its name
        defaults.update(function.__kwdefaults__ or {})
        values = {
            n: self._frame.f_locals[n] for n in code.co_varnames[count : len(names) + code.co_kwonlyargcount]
        }
        named = {name: value for name, value in values.items() if value is not defaults.get(name, Unwritable)}
        parts = [write(value) for value in [*self._given[:count], *self._more][skipped:]]
        parts += [f"{name}={write(value)}" for name, value in {**named, **self._keywords}.items()]
        return f"({', '.join(parts)})"


class Watcher:
    """Follows each outermost call into the project's code."""

    def __init__(self, plan: dict[str, Any], answers: Any) -> None:
        self._plan, self._answers = plan, answers
        self._root, self._files = os.path.realpath(os.environ["SPIKE_ROOT"]), set(plan["code"])
        self._changed = {path: set(names) for path, names in plan["changed"].items()}
        self._paths: dict[str, str] = {}
        self._frame: FrameType | None = None
        self._call: Call | None = None
        self._nearness, self._deadline = 0, 0.0
        self._made: dict[int, Made] = {}
        self._seen: set[str] = set()
        self._counts: dict[CodeType, int] = {}

    def __call__(self, frame: FrameType, event: str, result: object) -> None:
        if event == "call":
            code = frame.f_code
            path = self._paths.get(code.co_filename)
            if path is None:
                path = os.path.relpath(os.path.realpath(code.co_filename), self._root)
                path = self._paths[code.co_filename] = path if path in self._files else ""
            if path and not self._frame:
                self._begin(frame)
            if path and self._nearness < 2:
                self._nearness = max(self._nearness, self._near(path, code))
        elif frame is self._frame and event == "return":
            self._frame, call, self._call = None, self._call, None
            if call:
                self._end(call, result, dis.opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN"))

    def _near(self, path: str, code: CodeType) -> int:
        """2 for code that was changed or that uses a changed constant, and 1 for the rest of its file."""
        if code.co_name in self._changed.get(path, ()) or any(
            map(self._plan["constants"].count, code.co_names)
        ):
            return 2
        return int(path in self._changed)

    def _begin(self, frame: FrameType) -> None:
        is_import = frame.f_code.co_name == "<module>"
        if is_import and frame.f_globals.get("__name__") == "__main__":
            return
        self._frame, self._nearness = frame, 0
        if self._plan["calls"] and is_import:  # the tests may never get as far as a call
            atexit.register(self._answers.give, self._plan)
        elif self._plan["calls"]:
            self._answers.give(self._plan)
        elif not is_import and not _is_resumed(frame) and self._is_wanted(frame.f_code):
            try:
                self._call = Call(frame, self._made)
            except Exception:  # a value's own code may raise anything
                self._call = None

    def _is_wanted(self, code: CodeType) -> bool:
        """Whether to record another call of this function. Once time is up, the process ends."""
        self._deadline = self._deadline or os.times().user + self._plan["seconds"]
        if os.times().user > self._deadline:
            self._answers.write("out of time")
            os._exit(0)
        self._counts[code] = self._counts.get(code, 0) + 1
        return self._counts[code] <= _MOST_OF_ONE_FUNCTION

    def _end(self, call: Call, result: object, has_returned: bool) -> None:
        names, receiver = call.writer.names, call.receiver
        if len(call.source) > _LONGEST_SOURCE:
            return
        if has_returned and receiver and (result is None or result is receiver.value):
            if len(receiver.steps) < _MOST_STEPS:
                receiver.steps.append(call.step)
                receiver.names.update(names)
        elif has_returned and not (receiver and receiver.steps):
            value = result if call.built is None else call.built
            self._made.setdefault(id(value), Made(value, call.source, dict(names), []))
        if call.source not in self._seen:
            self._seen.add(call.source)
            self._answers.write([call.source, names, self._nearness])


def _lambda(function: Any) -> str:
    """Its source, if that is the only lambda on its line, ends there and needs nothing of the test's."""
    code = function.__code__
    line = linecache.getline(code.co_filename, code.co_firstlineno)
    if (
        line.count("lambda") == 1
        and not code.co_freevars
        and not function.__globals__.keys() & {*code.co_names}
    ):
        text = line[line.index("lambda") :].rstrip()
        for end in range(len(text), 0, -1):
            with contextlib.suppress(SyntaxError):
                if isinstance(ast.parse(text[:end], mode="eval").body, ast.Lambda):
                    return text[:end].partition("  #")[0]
    raise Unwritable


def _is_resumed(frame: FrameType) -> bool:
    """Whether this is a generator's or a coroutine's frame that has run before."""
    if not frame.f_code.co_flags & _RESUMABLE or frame.f_lasti < 0:
        return False
    operation, argument = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]
    return dis.opname[operation] != "RESUME" or bool(argument & 3)


def watch() -> None:
    with open(os.path.join(os.path.dirname(__file__), "plan.json")) as file:
        sys.setprofile(Watcher(json.load(file), __import__("spike_answers")))
