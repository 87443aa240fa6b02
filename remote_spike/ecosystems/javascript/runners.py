"""The test runners that run under Node.js. `node/preload.cjs` picks a shim for each process."""

from __future__ import annotations

from remote_spike.ecosystems.base import Runner


def _package(name: str, path: str, text: str = "") -> Runner:
    """A runner from npm, whose program and shim bear its name."""
    shim = f"node/{name}.cjs"
    return Runner(name, (name,), script_shim=shim, script_path=path, script_text=text, takes_wildcards=True)


RUNNERS = (
    Runner(
        "node",
        ("--test",),
        ("node",),
        on_relay="relay/node.sh",
        on_enter="enter/node.sh",
        script_shim="node/node_test.cjs",
        script_text=r"""['"]node:test['"]""",
        takes_wildcards=True,
    ),
    _package("jest", r"/(jest(-cli)?/bin/jest|(react-scripts|craco(/dist)?)/scripts/test)\.js$"),
    _package("vitest", r"/vitest/vitest\.mjs$"),
    _package("mocha", r"/mocha/(bin/_?mocha(\.js)?|lib/cli/cli\.c?js)$"),
    _package("ava", r"/ava/(entrypoints/)?cli\.m?js$"),
    _package("tap", r"/tap/(bin/run\.js|dist/esm/run\.mjs)$", r"""\b(require\(|from |import )['"]tap['"]"""),
)
