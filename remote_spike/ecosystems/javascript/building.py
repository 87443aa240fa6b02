"""Do a JavaScript project's tests load something that only its build makes?"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from itertools import islice

from remote_spike.ecosystems.javascript.commands import SUFFIXES
from remote_spike.ecosystems.proposal import Checkout, json_of, strings, table_at
from remote_spike.portable.paths import basename, extension, within

_MOST_TESTS = 2000
_TEST = re.compile(r"(?i)(?<![a-z])(?:tests?|specs?)(?![a-z])")
_IMPORT = re.compile(r"""\b(?:from|import|require)\s*\(?\s*["']([^"'\n]+)["']""")
_ONLY_TYPES = re.compile(r"(?m)^\s*(?:/\*\*|\*\s|import type\b).*")  # which load nothing
_OUTPUT = re.compile(r"(?:.*?/)??(?:dist|build|lib|out|esm|cjs|es|umd)(?=/|$)")


def needs_build(checkout: Checkout) -> bool:
    stems = {path.rpartition(".")[0] for path in checkout.sent}

    def is_built(path: str) -> bool:
        if "node_modules" in path or path.startswith("../") or path in checkout.sent or path in stems:
            return False
        output = _OUTPUT.match(path)
        if output and output[0] not in checkout.folders:
            return True
        is_script = extension(path) in SUFFIXES and path.rpartition(".")[0] not in stems
        return is_script and bool(checkout.directory and (checkout.directory / path).is_file())

    unbuilt = {
        name for names, entries in _packages(checkout) if any(map(is_built, entries)) for name in names
    }
    return any(target in unbuilt or (is_path and is_built(target)) for target, is_path in _loaded(checkout))


def _packages(checkout: Checkout) -> Iterator[tuple[list[str], list[str]]]:
    """Each package's folder and name, with the files that importing it may load."""
    for path in checkout.sent:
        if basename(path) == "package.json":
            folder, manifest = posixpath.dirname(path), json_of(checkout.text(path))
            exports = table_at(manifest, "exports").get(".", manifest.get("exports"))
            main = manifest.get("main")  # which an import by name passes over, if there are exports
            for names, files in (
                ([folder], [main, exports]),
                (strings(manifest.get("name")), exports or main),
            ):
                yield (
                    list(names),
                    [within(folder, file) for file in strings(files) if not file.endswith("ts")],
                )


def _loaded(checkout: Checkout) -> Iterator[tuple[str, bool]]:
    """What the command names and the tests import, and whether that is a path or a package."""
    for call in checkout.calls:
        yield from ((call.path(word), True) for word in call.words[1:] if "/" in word and "=" not in word)
    tests = (path for path in checkout.sent if extension(path) in SUFFIXES and _TEST.search(path))
    for path in islice(tests, _MOST_TESTS):
        for name in _IMPORT.findall(_ONLY_TYPES.sub("", checkout.text(path))):
            yield (within(posixpath.dirname(path), name), True) if name.startswith(".") else (name, False)
