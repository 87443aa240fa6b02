"""The test runners that run under Node.js. `node/preload.cjs` picks a shim for each process."""

from __future__ import annotations

from remote_spike.ecosystems.base import Runner


def _package(name: str, script_path: str, *helpers: str, script_text: str = "") -> Runner:
    """A runner from npm, whose program and shim bear its name. `helpers` are further shims."""
    shims = (f"node/{name}.cjs", *helpers)
    return Runner(
        name, (name,), shims, script_path=script_path, script_text=script_text, takes_wildcards=True
    )


RUNNERS = (
    Runner(
        "node",
        ("--test",),
        ("node/node_test.cjs", "node/preload.cjs", "node/report.cjs", "node/hooks.cjs"),
        ("node",),
        on_relay="relay/node.sh",
        on_enter="enter/node.sh",
        script_text=r"""['"]node:test['"]""",
        takes_wildcards=True,
    ),
    _package(
        "jest",
        r"/(jest(-cli)?/bin/jest|(react-scripts|craco(/dist)?)/scripts/test)\.js$",
        "node/jest_failing.cjs",
    ),
    _package("vitest", r"/vitest/vitest\.mjs$"),
    _package("mocha", r"/mocha/(bin/_?mocha(\.js)?|lib/cli/cli\.c?js)$"),
    _package("ava", r"/ava/(entrypoints/)?cli\.m?js$"),
    _package(
        "tap",
        r"/tap/(bin/run\.js|dist/esm/run\.mjs)$",
        script_text=r"""\b(require\(|from |import )['"]tap['"]""",
    ),
)
