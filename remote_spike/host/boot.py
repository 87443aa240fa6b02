"""The first thing that the host runs: it loads this package from stdin, so nothing is installed there.

Any Python 3 must be able to read this file, to say that it is too old.
"""

import importlib.machinery
import json
import sys
import zlib

TOP = "remote_spike/__init__.py"


class Importer:
    """Modules from `sources`, which has the text of each file by its path."""

    def __init__(self, sources: "dict[str, str]") -> None:
        self.sources = dict(sources, **{TOP: ""})

    def find_spec(self, name: str, *_: object) -> "importlib.machinery.ModuleSpec | None":
        for ending in (".py", "/__init__.py"):
            path = name.replace(".", "/") + ending
            if path in self.sources:
                return importlib.machinery.ModuleSpec(name, self, origin=path, is_package=ending != ".py")  # type: ignore[arg-type]
        return None

    def create_module(self, _: object) -> None:
        return None

    def exec_module(self, module: "type[object]") -> None:
        path = vars(module)["__spec__"].origin
        exec(compile(self.sources[path], path, "exec"), vars(module))  # type: ignore[arg-type]


def boot(size: int, marker: bytes) -> None:
    """Serve a connection."""
    if sys.hexversion < 0x03080000:
        sys.exit("remote-spike needs Python 3.8 or newer; python3 is " + sys.version.split()[0])
    stdin = sys.stdin.buffer
    sources = json.loads(zlib.decompress(stdin.read(size)))
    sys.meta_path.insert(0, Importer(sources))
    sys.stdout.buffer.write(marker)
    sys.stdout.buffer.flush()
    # The server reads the descriptor itself, so hand it what Python has read ahead.
    importlib.import_module("remote_spike.host.serve.server").main(stdin.read1(2**20), sources)  # type: ignore[union-attr]


def run_module(sources: "dict[str, str]") -> None:
    """As a job's `PROGRAM MODULE PLAN`, where PLAN is a JSON object or the path of one."""
    sys.meta_path.insert(0, Importer(sources))
    module, plan = sys.argv[1:3]
    if not plan.startswith("{"):
        with open(plan) as file:
            plan = file.read()
    sys.exit(importlib.import_module("remote_spike.host." + module).main(json.loads(plan)))
