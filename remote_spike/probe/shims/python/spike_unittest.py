"""Reports what the outermost unittest suite tells its result, whichever runner made the two."""

from __future__ import annotations

import os
import re
import sys
import traceback
from typing import Any, Iterator

from spike_report import LEAVE_OUT, Report, outermost, relative  # type: ignore[import-not-found]

_KINDS = {
    "startTest": "start",
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def attach(module: Any) -> None:
    call, excepthook = module.BaseTestSuite.__call__, sys.excepthook

    def call_and_report(suite: Any, result: Any, *args: Any, **options: Any) -> Any:
        if not outermost() or not hasattr(result, "__dict__"):
            return call(suite, result, *args, **options)
        listener = Listener(suite)
        for test in flatten(suite) if LEAVE_OUT else ():
            if listener.name(test) == LEAVE_OUT:
                test.run = lambda *_, **__: None
        result.failfast = False  # or a baseline would not list the tests that have to keep passing
        methods = {name: getattr(result, name) for name in _KINDS if hasattr(result, name)}
        vars(result).update({name: listener.wrap(name, method) for name, method in methods.items()})
        try:
            returned = call(suite, result, *args, **options)
            listener.report.write("end")
            return returned
        finally:
            vars(result).update(methods)
            listener.report.release()

    def report_crash(*error: Any) -> None:
        excepthook(*error)
        if outermost():
            report_unloaded_file(error)

    module.BaseTestSuite.__call__ = call_and_report
    sys.excepthook = report_crash


class Listener:
    def __init__(self, suite: Any) -> None:
        # Named now: a suite drops its tests as it goes, and tests change directory.
        self.files: dict[str, str] = {}
        self.planned = [(test.id(), self.name(test)) for test in flatten(suite)]
        self.report = Report("unittest")
        self.report.begin()

    def name(self, test: Any) -> str:
        module = type(test).__module__
        if module in ("doctest", "unittest.case"):
            return f"{module}::{test.id()}"
        if module not in self.files:
            self.files[module] = relative(getattr(sys.modules.get(module), "__file__", None) or module)
        rest = test.id()[len(module) + 1 :] if test.id().startswith(module + ".") else test.id()
        return f"{self.files[module]}::{rest.replace('.', '::', 1)}"

    def wrap(self, event: str, method: Any) -> Any:
        def listen(test: Any, *details: Any, **options: Any) -> Any:
            if event != "addSubTest" or (details and details[-1]):
                self.note(_KINDS[event], test, details[-1] if details else None)
            return method(test, *details, **options)

        return listen

    def note(self, kind: str, test: Any, error: Any) -> None:
        message = "".join(traceback.format_exception_only(*error[:2])) if isinstance(error, tuple) else ""
        sort = type(test).__name__
        if type(test).__module__ == "unittest.loader":  # stands for a module that failed or skipped itself
            if kind == "failed":
                file = file_of(test._testMethodName, message)
                self.report.write("unloaded" if file else "fault", file, message)
        elif sort == "_ErrorHolder":  # `setUpClass (module.Class)` stands for all of the tests within
            owner = test.id().partition("(")[2].rstrip(")") + "."
            for dotted, name in self.planned:
                if dotted.startswith(owner):
                    self.report.write(kind, name, message)
        elif sort == "_SubTest" and kind == "skipped":
            self.report.write("subskip", self.name(test.test_case))
            self.report.write("passed", self.name(test.test_case))  # unittest itself says no more of it
        else:
            self.report.write(kind, self.name(test.test_case if sort == "_SubTest" else test), message)


def flatten(suite: Any) -> Iterator[Any]:
    for test in getattr(suite, "subsuites", suite):  # Django's parallel suite keeps them apart
        if hasattr(test, "id"):
            yield test
        elif hasattr(test, "__iter__"):
            yield from flatten(test)


def file_of(module: str, trace: str) -> str:
    ending = os.sep + module.replace(".", os.sep) + ".py"
    return next((relative(file) for file in re.findall(r'File "(.+?)"', trace) if file.endswith(ending)), "")


def report_unloaded_file(error: Any) -> None:
    """A test file that is run directly or by name takes the process down if it cannot load."""
    frames = traceback.extract_tb(error[2])
    files = [frame.filename for frame in frames if frame.name == "<module>"]
    if isinstance(error[1], SyntaxError) and error[1].filename:
        files.append(error[1].filename)
    by_loader = any(frame.name == "loadTestsFromName" for frame in frames)
    for file in files:
        if os.path.basename(file) in ("__main__.py", "__init__.py", "manage.py") or not os.path.isfile(file):
            continue
        with open(file, errors="replace") as source:
            text = source.read()
        if re.search(r"^class .*TestCase", text, re.MULTILINE) and (by_loader or "unittest.main(" in text):
            report = Report("unittest")
            report.begin()
            report.write("unloaded", relative(file), "".join(traceback.format_exception(*error)))
            report.write("end")
            return
