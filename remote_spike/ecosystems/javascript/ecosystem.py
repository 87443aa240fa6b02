"""All that we know of JavaScript, in one value."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from remote_spike.ecosystems.base import Dependencies, Ecosystem, Failures, Runtime, Sections, operand
from remote_spike.ecosystems.conda import Package
from remote_spike.ecosystems.installs import links, visible_entries
from remote_spike.ecosystems.javascript import commands, setup, workspace
from remote_spike.ecosystems.javascript.diagnosis import DIAGNOSIS
from remote_spike.ecosystems.javascript.runners import RUNNERS
from remote_spike.ecosystems.javascript.signals import SIGNALS
from remote_spike.ecosystems.javascript.suite import suite_cmd
from remote_spike.portable.names import Names

# The keys of its manifests that decide no test.
_SECTIONS = {
    "package.json": Sections(
        ordinary="version description keywords homepage bugs license author contributors maintainers "
        "funding repository files private".split(),
        dependencies="dependencies *Dependencies peerDependenciesMeta overrides resolutions engines".split(),
        tools={
            "eslint": "eslint*",
            **{name: name for name in "prettier stylelint xo standard lint-staged commitlint husky".split()},
        },
        testing=("scripts/pretest", "scripts/test", "scripts/posttest"),
        ordered=("exports", "imports", "jest"),
    )
}

_FAILURES = Failures(
    function=r"(?:export |default |async |static )*(?:function\*? *([\w$]+)|class ([\w$]+)"
    r"|(?:const |let |var )?([\w$.]+) *[=:] *(?:async )?(?:function\b|\([^()]*\) *=>|[\w$]+ *=>)"
    r"|(?!(?:if|for|while|switch|catch)\b)([\w$#]+) *\([^()]*\)[^;(){}]*\{)",
    check=r"(?m)\bthrow\b(?!.*(?i:implemented))"
    r"|^[ \t]*(?:[\w$]+\.)*_?(?:assert|validate|verify|invariant)[\w.]*\(",
    catch_alls=(
        r"(?<![.\w])catch\s*(?:\(\s*(?P<error>\w+)[^()]*\)\s*)?\{",
        r"\.catch\(\s*(?:function\s*)?\(?\s*(?P<error>\w+)?\s*\)?\s*(?:=>\s*)?\{",
        r"\.catch\(\s*(?:\(\s*\)|_\w*)\s*=>\s*(?:null|undefined|false|true|\d+|\[\]|[\"'])",
    ),
)


def _linked_packages(modules: Path, origin: Path) -> Iterator[Path]:
    for link in (link for folder in (modules, *modules.glob("@*")) for link in links(folder)):
        yield from visible_entries(Path(os.path.realpath(link)), origin, modules)


JAVASCRIPT = Ecosystem(
    "javascript",
    extensions={**dict.fromkeys(commands.SUFFIXES, "js"), "ts": "ts", "mts": "ts", "cts": "ts", "tsx": "tsx"},
    names=Names(
        source=(*commands.SUFFIXES, "vue", "svelte"),
        tests=(r"(?:.*[._-]test|.*\.(?:spec|e2e-spec)|test-.*|test_.*|tests?)\.[cm]?[jt]sx?",),
        helpers=commands.SUFFIXES,
        specs=("js",),
        fixture_folders=("__snapshots__", "__fixtures__", "__mocks__"),
        configuration=(
            *(r"package\.json", r"\.npmrc", r"\.yarnrc(?:\.yml)?", r"pnpm-workspace\.yaml", r"\.nvmrc"),
            *(r"\.pnp\.c?js", r"setuptests\.\w+", r"bunfig\.toml", r"deno\.jsonc?"),
            r"(?:jest|vitest|babel|ava|playwright|karma|node)\.(?:config|conf|setup|workspace)(?:\.[\w-]+)+",
            r"vite(?:st)?\.(?:[\w-]+\.)?(?:config|projects)\.(?:[cm]?[jt]s|json)",
            *(r"mocha\.opts", r"\.pnpmfile\.[cm]js"),
            r"\.(?:babel|mocha|swc|tap|nyc|c8)rc(?:\.\w+)?",
        ),
        manifests=("package.json",),
        lockfiles=(*chain(*setup.LOCKFILES.values()), *setup.BUN_LOCKFILES, "deno.lock"),
        first_lockfiles=(("package-lock.json", "package.json", r'"requires": true,\s*"packages": \{'),),
        tool_folders=("node_modules", ".turbo", "playwright-report", ".parcel-cache", ".nyc_output", ".tap"),
        caches=(r"(?:^|/)(?:\.nyc_output/|\.eslintcache$)", r"\.tsbuildinfo$"),
        litter=(
            r"(?:^|/)test-results/",
            r"(?:^|/)(?:coverage/(?:coverage-[\w-]+\.json|clover\.xml|tmp/[^/]+)|(?:npm-debug|yarn-error)\.log)$",
        ),
    ),
    sections=_SECTIONS,
    titles={"JavaScript": "js jsx mjs cjs vue svelte", "TypeScript": "ts tsx mts cts"},
    builds={"package.json": "npm install"},
    runners=RUNNERS,
    examiners=("eslint", "prettier", "tsc"),
    runtime=Runtime(
        conda=(
            Package("nodejs", ("node", "npm", "npx"), "command -v npm && node --version"),
            Package("bun"),
            Package("deno"),
        ),
        dependencies=(
            Dependencies(
                ("node_modules",),
                programs=".bin",
                interpreter="node",
                managers=".tools/bin",
                caches={
                    ".cache": ("ava", "nyc"),
                    ".vite": ("vitest",),
                    ".vite-temp": ("vitest",),
                    ".tmp": ("vue-tsc",),
                    ".vitest": (),
                    ".experimental-vitest-cache": (),
                    ".tap": (),
                },
                has_links=True,
                linked=_linked_packages,
            ),
        ),
        offline={
            "npm_config_offline": "true",
            "npm_config_update_notifier": "false",
            "pnpm_config_verify_deps_before_run": "false",
            "COREPACK_ENABLE_NETWORK": "0",
            "COREPACK_ENABLE_AUTO_PIN": "0",
            "YARN_ENABLE_TELEMETRY": "0",
        },
        caches={"npm_config_cache": "npm"},
        roots=("NVM_DIR", "VOLTA_HOME", "COREPACK_HOME", "PNPM_HOME"),
        search_paths=("NODE_PATH",),
        under_home=(
            ".nvm",
            ".volta",
            ".nodenv",
            ".local/share/fnm",
            ".local/share/pnpm",  # where pnpm keeps the version that a project pins
            "Library/pnpm",
            ".cache/node/corepack",
            ".cache/ms-playwright",
            "Library/Application Support/fnm",
            *(f"Library/Caches/{name}" for name in ("node/corepack", "ms-playwright", "Cypress")),
        ),
        package_folders=("node_modules",),
        version_files=(".nvmrc", ".node-version"),
        prefix_signs=("include/node",),
    ),
    expand=commands.scripts,
    spellings=commands.spellings,
    discover=commands.discover,
    failures=_FAILURES,
    suite_cmd=suite_cmd,
    own_tests=workspace.own_tests,
    signals=SIGNALS,
    tools="|".join((*setup.PROGRAMS, "bun", "bunx", "deno")),
    propose=setup.propose,
    scripts=lambda call: operand(call, "node", "tsx", "ts-node", "bun", "deno"),
    diagnose=DIAGNOSIS,
)
