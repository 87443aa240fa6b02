"""A pytest plug-in that reports each test, and can plant one that must fail."""

from __future__ import annotations

import contextlib
import os
from collections import Counter
from typing import Any

from pluggy import HookimplMarker
from spike_report import LEAVE_OUT, OUT, Report, outermost, relative  # type: ignore[import-not-found]

hook = HookimplMarker("pytest")
_RUNS_NO_TESTS = {"--version", "-V", "--help", "-h", "--collect-only", "--co"}


def attach(module: Any) -> None:
    """Join each configuration as it is made, which needs no option that a command could override."""
    get_config = module.get_config

    def get_config_with_plugins(*args: Any, **options: Any) -> Any:
        config = get_config(*args, **options)
        fallback = os.environ.get("SPIKE_PYTEST_FALLBACK")
        if fallback and fallback in os.environ.get("PYTEST_ADDOPTS", ""):
            os.environ["PYTEST_ADDOPTS"] = os.environ["PYTEST_ADDOPTS"].replace(fallback, "").strip()
        if outermost() and not _RUNS_NO_TESTS.intersection(map(str, args[0] or ()) if args else ()):
            config.pluginmanager.register(Reporter(config))
            if os.environ.get("SPIKE_PLANT"):
                config.pluginmanager.register(Planter(OUT))
        elif os.environ.get("PYTEST_XDIST_WORKER"):
            config.pluginmanager.register(Planter(None))
        if LEAVE_OUT:
            config.pluginmanager.register(Dropper())
        return config

    module.get_config = get_config_with_plugins


class Reporter:
    def __init__(self, config: Any) -> None:
        self.config = config
        self.files: dict[str, str] = {}
        self.to_start: Counter[str] = Counter()  # two tests may share an id; any further start is a retry
        self.report = Report("pytest")
        self.report.begin()
        config.add_cleanup(self.report.release)

    @hook(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        # A baseline that stops at its first failure would not list the tests that have to keep passing.
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True

    def name(self, nodeid: str) -> str:
        file, separator, rest = nodeid.partition("::")
        if file not in self.files:
            root = getattr(self.config, "rootpath", None) or self.config.rootdir
            self.files[file] = relative(os.path.join(str(root), file))
        return self.files[file] + separator + rest

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            file = self.name(report.nodeid.partition("::")[0])
            if os.path.splitext(file)[1] and not file.endswith("__init__.py"):
                self.report.write("unloaded", file, str(report.longrepr))
            else:  # a folder fails to load only through its conftest.py or __init__.py
                self.report.write("fault", "", str(report.longrepr))
        elif report.skipped:
            self.report.write("empty", self.name(report.nodeid.partition("::")[0]))

    def pytest_deselected(self, items: Any) -> None:
        for file in {item.nodeid.partition("::")[0] for item in items}:
            self.report.write("empty", self.name(file))

    def pytest_collection_finish(self, session: Any) -> None:
        self.to_start = Counter(item.nodeid for item in session.items)

    @hook(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Any) -> None:
        shared = self.config.getoption("dist") != "each"
        self.to_start = Counter(ids) + (Counter() if shared else self.to_start)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.to_start[nodeid] -= 1
        self.report.write("retry" if self.to_start[nodeid] < 0 else "start", self.name(nodeid))

    @hook(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        test = self.name(report.nodeid)
        is_subtest = type(report).__name__.lower() == "subtestreport"
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            self.report.write("failed", test, str(crash.message if crash else report.longrepr))
        elif report.skipped:
            self.report.write("subskip" if is_subtest else "skipped", test)
        elif report.passed and report.when == "call" and not is_subtest:
            self.report.write("passed", test)

    @hook(hookwrapper=True)
    def pytest_runtestloop(self) -> Any:
        # pytest.exit() and sys.exit() cut the session short.
        error = (yield).excinfo
        if not error or error[0].__name__ not in ("Exit", "SystemExit", "KeyboardInterrupt"):
            self.report.write("end")


class Dropper:
    def pytest_collection_modifyitems(self, items: Any) -> None:
        def name(item: Any) -> str:
            file = getattr(item, "path", None) or item.fspath  # before pytest 7
            return f"{relative(str(file))}::{item.nodeid.partition('::')[2]}"

        items[:] = [item for item in items if name(item) != LEAVE_OUT]


class Planter:
    """After the last test, takes one that must fail through the same machinery, without logging it."""

    def __init__(self, out: str | None) -> None:
        self.out = out
        self.last: Any = None

    @hook(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["spike_out"] = self.out  # under xdist only the workers import the project

    @hook(tryfirst=True)
    def pytest_runtest_call(self, item: Any) -> None:
        if hasattr(item, "originalname"):  # a function, not a doctest
            self.last = item

    @hook(tryfirst=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        out = self.out or getattr(session.config, "workerinput", {}).get("spike_out")
        if out and self.last and not session.config.getoption("usepdb", False):
            # A project's hooks may choke on a test that they never collected. Then nothing was planted.
            with contextlib.suppress(Exception):
                for report in self.run_beside(self.last):
                    if report.when == "call" and not report.skipped:  # a module may be marked xfail
                        Report("pytest", out).write("planted", "", report.outcome)

    def run_beside(self, neighbour: Any) -> Any:
        import pytest
        from _pytest import runner

        def test() -> None:
            raise AssertionError

        module = neighbour.getparent(pytest.Module)
        test.__name__ = test.__qualname__ = f"{neighbour.name.partition('[')[0]}_{os.urandom(2).hex()}"
        test.__module__ = module.obj.__name__
        item = pytest.Function.from_parent(module, name=test.__name__, callobj=test)
        del item.fixturenames[:]  # automatic fixtures would set up databases and servers all over again
        return runner.runtestprotocol(item, log=False, nextitem=None)
