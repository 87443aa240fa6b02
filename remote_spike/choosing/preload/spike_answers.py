"""Make calls and say what each did. This is in a test's process, so the project is set up as its tests need.

Each answer is a line of JSON: the call's number, and its result, or null if this tree lacks a name in it.
"""

from __future__ import annotations

import ast
import contextlib
import fcntl
import hashlib
import importlib
import inspect
import io
import itertools
import json
import mmap
import os
import random
import re
import resource
import signal
import sys
from collections.abc import Iterator, Mapping
from typing import Any

_OUT = os.path.join(os.environ.get("SPIKE_OUT", ""), "calls.lines")
_MOST_ITEMS, _DEEPEST, _LONGEST_TEXT = 200, 5, 240
_MOST_MEMORY = 4 * 2**30
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_open, _write, _close = os.open, os.write, os.close  # a test may have replaced these by the time of a call


def write(record: object) -> None:
    file = _open(_OUT, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    _write(file, json.dumps(record).encode() + b"\n")
    _close(file)


def give(plan: dict[str, Any]) -> None:
    """Answer the plan's calls and end the process. Of a runner's several processes, only the first does."""
    sys.setprofile(None)
    sys.settrace(None)
    signal.alarm(0)
    del os.environ["SPIKE_PRELOAD"]
    fcntl.flock(file := _open(_OUT, os.O_WRONLY | os.O_CREAT, 0o600), fcntl.LOCK_EX)
    if os.fstat(file).st_size:
        os._exit(0)
    deadline, calls = os.times().elapsed + plan["seconds"], plan["calls"]
    at = memoryview(mmap.mmap(-1, 8)).cast("q")  # the call that is next, shared with the child
    while at[0] < len(calls) and os.times().elapsed < deadline:
        if not (child := os.fork()):
            try:
                _confine()
                while at[0] < len(calls) and os.times().elapsed < deadline:
                    signal.setitimer(signal.ITIMER_PROF, plan["patience"])
                    signal.setitimer(signal.ITIMER_REAL, 4 * plan["patience"])
                    write([at[0], _answer(*calls[at[0]])])
                    at[0] += 1
                os._exit(0)
            finally:
                os._exit(1)
        if status := os.waitpid(child, 0)[1]:
            is_late = os.WIFSIGNALED(status) and os.WTERMSIG(status) in (signal.SIGPROF, signal.SIGALRM)
            write([at[0], "does not return" if is_late else "ends the process"])
            at[0] += 1
    os._exit(0)


def _confine() -> None:
    """Let a timer end this process, however it is stuck."""
    for number in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
    sys.stdin, sys.stderr = io.StringIO(), io.StringIO()


def _answer(source: str, names: dict[str, str]) -> str | None:
    scope: dict[str, Any] = {}
    try:
        for name, place in names.items():
            module, _, member = place.partition(":")
            found = sys.modules.get(module) or importlib.import_module(module)
            scope[name] = getattr(found, member) if member else found
    except Exception:
        return None
    random.seed(0)
    sys.stdout = printed = io.StringIO()
    try:
        text = _result(source, scope)
    except BaseException as error:
        return f"raises {type(error).__name__}"
    text = _ADDRESS.sub("", text + (f" and prints {printed.getvalue()!r}" if printed.getvalue() else ""))
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}… ({digest})"


def _result(source: str, scope: dict[str, Any]) -> str:
    """What the call gives, and what it does to its object or to a list, a set or a dict that it is given."""
    tree: Any = ast.parse(source)
    last = tree.body.pop().value
    exec(compile(tree, "<call>", "exec"), scope)

    def evaluate(node: Any) -> Any:
        return eval(compile(ast.Expression(node), "<call>", "eval"), scope)

    if not isinstance(last, ast.Call):
        return f"gives {_text(evaluate(last))}"
    function, given = evaluate(last.func), [evaluate(node) for node in last.args]
    named = {str(keyword.arg): evaluate(keyword.value) for keyword in last.keywords}
    mutable = [(each, _text(each)) for each in (*given, *named.values()) if type(each) in (list, set, dict)]
    value = function(*given, **named)
    if inspect.iscoroutine(value):
        value = importlib.import_module("asyncio").run(value)
    if value is None and inspect.ismethod(function):
        return f"leaves {_text(function.__self__)}"
    text = f"gives {_text(value)}"
    return text + "".join(f" and leaves {_text(each)}" for each, before in mutable if _text(each) != before)


def _text(value: Any, depth: int = _DEEPEST) -> str:
    """As `repr`, less what right patches may differ in: private attributes, a set's order, last digits."""
    kind: Any = type(value)

    def each(items: Any) -> list[str]:
        return [_text(item, depth - 1) for item in itertools.islice(items, _MOST_ITEMS)]

    if not depth:
        return "…"
    if kind is float:
        return repr(float(f"{value:.12g}"))
    if kind is dict or (isinstance(value, Mapping) and kind.__repr__ is object.__repr__):
        return "{" + ", ".join(f"{k}: {v}" for k, v in zip(each(value), each(value.values()))) + "}"
    if kind in (set, frozenset) and value:
        return "{" + ", ".join(sorted(each(value))) + "}"
    if kind is tuple:
        return f"({', '.join(each(value))}{',' * (len(value) == 1)})"
    if kind is list or isinstance(value, Iterator):
        return f"[{', '.join(each(value))}]"
    if kind.__repr__ is not object.__repr__:
        return repr(value)
    names = [*getattr(value, "__dict__", ()), *getattr(kind, "__slots__", ())]
    public = sorted(name for name in names if not name.startswith("_") and hasattr(value, name))
    parts = [f"{name}={text}" for name, text in zip(public, each(getattr(value, name) for name in public))]
    return f"{kind.__name__}({', '.join(parts)})"
