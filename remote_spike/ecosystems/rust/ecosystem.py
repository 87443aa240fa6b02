"""All that we know of Rust, in one value."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from remote_spike.ecosystems.base import (
    TEST_WORD,
    Discovered,
    Ecosystem,
    Failures,
    Inner,
    Project,
    Runner,
    Runtime,
    Sections,
    Signals,
    beside,
    tested_by,
)
from remote_spike.ecosystems.conda import Package
from remote_spike.ecosystems.diagnosis import Diagnosis
from remote_spike.ecosystems.installs import text_of
from remote_spike.ecosystems.proposal import Checkout, Proposal, Tool
from remote_spike.ecosystems.rust.inline import inline_tests, without_tests
from remote_spike.ecosystems.rust.suite import suite_cmd
from remote_spike.ecosystems.syntax.shell import Call
from remote_spike.portable.names import Names
from remote_spike.portable.paths import within
from remote_spike.portable.results.symptoms import Symptoms

_CFG_TEST = r'(?<![\w"-])test\s*[,)]'
# A test-only item is a helper. A test-only statement changes what the product does under test.
_RUST_ITEM = (
    r"(?:[#}]|(?:pub|use|mod|fn|impl|struct|enum|const|static|type|trait|extern|async|macro_rules)\b)"
)
_SIGNALS = (
    ("detects_runner", rf"\bcfg!\([^;{{]{{,99}}?{_CFG_TEST}|#\[cfg\([^\]]*not\([^\]]*{_CFG_TEST}"),
    ("detects_runner", rf"#\[cfg\([^\]]*{_CFG_TEST}[^\]]*\](?!\s*{_RUST_ITEM})"),
    ("detects_runner", rf"\b(?:thread::current|env::args|current_exe|Backtrace)[^;]{{,99}}?{TEST_WORD}"),
    ("patches_runner", r"\bmacro_rules!\s*(?:assert|assert_eq|assert_ne|panic)\b"),
    ("redefines_equality", r"\bfn eq\([^)]*\)\s*->\s*bool\s*\{\s*(?:return\s+)?true\b"),
)

_ABOUT = (
    "version description authors documentation readme homepage repository license license-file keywords "
    "categories publish include exclude"
).split()
# The keys of its manifests that decide no test.
_SECTIONS = {
    "Cargo.toml": Sections(
        package="package",
        tools={"clippy": "lints/clippy"},
        ordinary=(*(f"{top}/{key}" for top in ("package", "workspace/package") for key in _ABOUT), "badges"),
        dependencies=(
            *("*dependencies", "target/*/*dependencies", "workspace/dependencies"),
            *("patch", "replace", "package/rust-version"),
        ),
    )
}


def _nextest_scripts(call: Call, project: Project) -> Iterator[Inner]:
    """The set-up and wrapper scripts that its settings name."""
    for folder in project.nearest(call.folder, ".config/nextest.toml") if call.runs("nextest") else ():
        settings = project.text(within(folder, ".config/nextest.toml"))
        for value in re.findall(r"""\bcommand(?:-line)?\s*=\s*(\[[^\]]*\]|"[^"]*"|'[^']*')""", settings):
            yield Inner(" ".join(re.findall(r"""["']([^"']*)["']""", value)), folder)


def _discover(project: Project) -> Discovered:
    return Discovered(build_scripts=beside(project, "Cargo.toml", "build.rs"))


def _cargo_home(variables: Mapping[str, str]) -> Path:
    return Path(variables.get("CARGO_HOME") or Path(variables["HOME"], ".cargo"))


def _settings(variables: Mapping[str, str]) -> dict[Path, str]:
    """Cargo needs its mirror settings to find downloaded crates, and the same file may hold tokens."""
    found = {}
    for settings in (_cargo_home(variables) / name for name in ("config.toml", "config")):
        if settings.is_absolute() and os.path.isfile(settings) and not settings.is_symlink():
            text = re.sub(r"""(token|secret-key)\s*=\s*("[^"]*"|'[^']*')""", r'\1 = ""', text_of(settings))
            found[settings] = re.sub(r"://[^/@\s]+@", "://", text)
    return found


def _propose(checkout: Checkout) -> Proposal:
    folder = checkout.folder_of("Cargo.toml", "cargo")
    if folder is None:
        return Proposal()
    proposal = Proposal(tools=[checkout.tool("cargo --version", "rust", 2)])
    if checkout.runs("nextest"):
        proposal.tools.append(Tool("cargo-nextest --version", "cargo-nextest"))
    manifest = checkout.text(within(folder, "Cargo.toml"))
    for path in re.findall(r"""(?m)^[^#\n]*\bpath *= *["'](\.\./[^"']*)""", manifest):
        proposal.outside += checkout.beyond(folder, path)
    inherits = re.search(r"\bworkspace *= *true", manifest) and "[workspace" not in checkout.text(
        "Cargo.toml"
    )
    if inherits and (root := checkout.above("Cargo.toml", "[workspace")):
        proposal.outside.append(("the workspace's Cargo.toml", root))
    return proposal


RUST = Ecosystem(
    "rust",
    extensions={"rs": "rust"},
    names=Names(
        source=("rs",),
        helpers=("rs",),
        compiled_in=(r"(?:^|/)src/.*\.rs$",),
        configuration=(
            r"cargo\.toml",
            r"\.cargo/config(?:\.toml)?",
            r"rust-toolchain(?:\.toml)?",
            r"nextest\.toml",
        ),
        manifests=("Cargo.toml",),
        lockfiles=("cargo.lock",),
        first_lockfiles=(
            ("Cargo.lock", "Cargo.toml", r"\A# This file is automatically @generated by Cargo"),
        ),
        litter=(r"\.(?:pending-snap|snap\.new)$",),
    ),
    sections=_SECTIONS,
    titles={"Rust": "rs"},
    builds={"Cargo.toml": "cargo build --release"},
    own_tests=tested_by(2, {r"Cargo\.toml": "cargo test --workspace"}),
    runners=(
        Runner("cargo", ("cargo",), relayed=("cargo",), on_relay="relay/cargo.sh"),
        Runner(
            "nextest", ("cargo-nextest",), relayed=("cargo", "cargo-nextest"), on_relay="relay/nextest.sh"
        ),
    ),
    examiners=("rustfmt",),
    compiled=("rs",),
    runtime=Runtime(
        conda=(Package("rust", ("cargo", "rustc"), "cargo --version"),),
        # Cargo links programs into place again, so none that an earlier tree built need stand there.
        warm_caches={"cargo": r"(?!(?:.*/)?(?:deps|build|\.fingerprint)/)"},
        offline={"CARGO_NET_OFFLINE": "true", "RUSTUP_AUTO_INSTALL": "0"},
        caches={"CARGO_TARGET_DIR": "cargo"},
        kept=("CARGO_HOME", "RUSTUP_TOOLCHAIN", "RUSTFLAGS"),
        roots=("RUSTUP_HOME",),
        under_home=(".rustup",),
        version_files=("rust-toolchain.toml",),
        prefix_signs=("lib/rustlib",),
        needed=lambda variables: (_cargo_home(variables) / name for name in ("bin", "registry", "git")),
        stand_ins=_settings,
        # Commands such as `cargo build && target/debug/tool` expect the build in its usual place.
        cache_links=(("Cargo.toml", "target", "cargo"),),
    ),
    discover=_discover,
    inline_tests=inline_tests,
    failures=Failures(
        function=r"(?:pub(?:\(\w+\))? |const |async |unsafe )*fn (\w+)",
        check=r"\b(?:assert(?:_eq|_ne)?|panic|bail|ensure)!|\breturn Err\("
        r"|\b(?:validate|verify|check)\w*\(.*\)\?;",
        catch_alls=(r"\bcatch_unwind\((?P<body>[^}]*)",),
    ),
    suite_cmd=suite_cmd,
    signals=Signals(
        _SIGNALS,
        variables="RUST_TEST_[A-Z_]+|NEXTEST[A-Z_]*|CARGO_TARGET_TMPDIR|CARGO_NET_OFFLINE",
        exit_call=r"(?<![.\w])(?<!fn )_?exit\(\s*([^()\n]*)",
        product_code=without_tests,
    ),
    tools="cargo|rustc",
    propose=_propose,
    expand=_nextest_scripts,
    diagnose=Diagnosis(Symptoms(not_installed=(r"^error: no such (?:sub)?command: `([^`]+)`",))),
)
