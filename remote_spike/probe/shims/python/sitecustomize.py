"""Runs as every Python of a test command starts. It loads nothing more until a runner is imported."""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False  # importing typing would slow every start
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
ORIGIN = os.environ.get("SPIKE_ORIGIN", "")  # set where no sandbox mounts the copy over the original
PREFIX = os.path.join(os.path.realpath(sys.base_prefix), "") if ORIGIN else ""
WATCHED = {"_pytest.config": "spike_pytest", "unittest.suite": "spike_unittest"}


def in_copy(path: str) -> str:
    """Where the copy has what an editable install expects in the user's tree."""
    real = os.path.realpath(path)
    if not (real + os.sep).startswith(ORIGIN + os.sep) or "site-packages" in real[len(ORIGIN) :]:
        return path
    if PREFIX.startswith(ORIGIN + os.sep) and real.startswith(PREFIX):  # a whole Python, as pixi installs it
        return path
    return os.environ["SPIKE_ROOT"] + real[len(ORIGIN) :]


class Finder:
    """Lets the other finders do the work, then watches or redirects what they found."""

    def __init__(self) -> None:
        self.asking: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name in self.asking or not (ORIGIN or name in WATCHED):
            return None
        self.asking.add(name)  # another finder may delegate just as this one does
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self.asking.discard(name)
        if spec and name in WATCHED:
            attach_after_loading(spec.loader, WATCHED[name])
        elif spec and ORIGIN:
            return redirected(spec)
        return spec


def redirected(spec: Any) -> Any:
    if spec.has_location and in_copy(spec.origin) != spec.origin:
        from importlib.util import spec_from_file_location

        if os.path.exists(in_copy(spec.origin)):
            return spec_from_file_location(spec.name, in_copy(spec.origin))
        if spec.origin.endswith(".py"):
            raise ModuleNotFoundError(f"No module named {spec.name!r}", name=spec.name)
    elif isinstance(spec.submodule_search_locations, list):
        spec.submodule_search_locations[:] = map(in_copy, spec.submodule_search_locations)
    return spec


def attach_after_loading(loader: Any, shim: str) -> None:
    if not hasattr(loader, "get_filename") or hasattr(loader, "archive"):
        return  # this loader serves other modules too
    load = loader.exec_module

    def exec_module(module: Any) -> None:
        load(module)
        sys.path.insert(0, HERE)
        try:
            __import__(shim).attach(module)
        except Exception:
            pass  # a runner that we do not understand still runs, and its exit code counts
        finally:
            sys.path.remove(HERE)

    loader.exec_module = exec_module


def run_the_shadowed_sitecustomize() -> None:
    if PathFinder.find_spec("sitecustomize"):
        ours = sys.modules.pop("sitecustomize")
        try:
            __import__("sitecustomize")
        finally:
            sys.modules.setdefault("sitecustomize", ours)


if __name__ == "sitecustomize":
    sys.path[:] = [in_copy(path) if ORIGIN else path for path in sys.path if os.path.abspath(path) != HERE]
    sys.meta_path.insert(0, Finder())
    run_the_shadowed_sitecustomize()
    if os.environ.get("SPIKE_PRELOAD"):  # a folder with the program that records and makes calls
        sys.path.insert(0, os.environ["SPIKE_PRELOAD"])
        try:
            __import__("spike_calls").watch()
        finally:
            del sys.path[0]
