"""The first thing that the host runs: it loads this package from stdin, so nothing is installed there.

Any Python 3 must be able to read this file, to say that it is too old.
"""

import importlib.machinery
import json
import sys
import zlib

PACKAGE = "spike_host"


class Importer:
    def __init__(self, sources: "dict[str, str]") -> None:
        self.sources = {PACKAGE + "." + name: text for name, text in sources.items()}
        self.sources[PACKAGE] = ""

    def find_spec(self, name: str, *_: object) -> "importlib.machinery.ModuleSpec | None":
        if name not in self.sources:
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=name == PACKAGE)  # type: ignore[arg-type]

    def create_module(self, _: object) -> None:
        return None

    def exec_module(self, module: "type[object]") -> None:
        exec(compile(self.sources[module.__name__], module.__name__, "exec"), vars(module))  # type: ignore[arg-type]


def boot(size: int, marker: bytes) -> None:
    if sys.hexversion < 0x03080000:
        sys.exit("remote-spike needs Python 3.8 or newer; python3 is " + sys.version.split()[0])
    stdin = sys.stdin.buffer
    sys.meta_path.insert(0, Importer(json.loads(zlib.decompress(stdin.read(size)))))
    sys.stdout.buffer.write(marker)
    sys.stdout.buffer.flush()
    # The server reads the descriptor itself, so hand it what Python has read ahead.
    importlib.import_module(PACKAGE + ".server").main(stdin.read1(2**20))  # type: ignore[union-attr]
