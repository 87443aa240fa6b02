"""Go."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from remote_spike.ecosystems.base import (
    TEST_WORD,
    Ecosystem,
    Failures,
    Project,
    Runner,
    Runtime,
    Sections,
    Signals,
    Suite,
    Words,
    tested_by,
)
from remote_spike.ecosystems.conda import Package
from remote_spike.ecosystems.installs import text_of
from remote_spike.ecosystems.proposal import Checkout, Proposal
from remote_spike.ecosystems.selection import Options, after, holds, seen_from, select, tests_under
from remote_spike.ecosystems.syntax.shell import Call
from remote_spike.portable.names import Names
from remote_spike.portable.paths import within

# conda's Go would call conda's C compiler, which does not come with it.
_FIX_UP = 'command -v "${CC:-cc}" && export CC="${CC:-cc}" CXX="${CXX:-c++}" || export CGO_ENABLED=0'
_SIGNALS = (
    ("detects_runner", r'(?m)^[ \t]*(?:import |\w+ )?"testing"$|\btesting\.Testing\(|Lookup\("test\.'),
    ("detects_runner", rf"\b(?:os\.(?:Args|Exec)|runtime\.Caller|debug\.Stack).{{,80}}{TEST_WORD}"),
    ("detects_runner", r'"(?:\.test|_test\.go|-test\.)"'),
    ("patches_runner", r'//go:linkname|"(?:--- PASS|=== RUN)'),
    ("leaves_process", r"\bsyscall\.Exit\(|\bruntime\.Goexit\("),
    ("skips_test", r"\b(?:t|tb)\.Skip(?:f|Now)?\("),
    ("redefines_equality", r"\) (?:Equals?|Is)\([^)]*\) bool \{\s*return true\b"),
)
_OPTIONS = Options("-run --run", valued="-C -o -coverprofile -coverpkg -modfile -skip -tags")
_FUNCTION = re.compile(r"(?m)^func ((?:Test|Example|Fuzz)\w*)\(")
_MOST_NAMES = 1_000


def _suite_cmd(call: Call, project: Project) -> Suite | None:
    """The whole suite of a call of `go test`."""
    start = after(call, "go")
    if not start or "test" not in call.words[start : start + 3]:
        return None
    call = Call(call.words, call.path(next(iter(call.values("-C")), ".")))
    top = next(iter(project.nearest(call.folder, "go.mod")), call.folder)
    module = "".join(re.findall(r'(?m)^module\s+"?([^\s"]+)', project.text(within(top, "go.mod")))[:1])
    files = [path for path in tests_under(top, project, ["go"]) if path.endswith("_test.go")]
    files = [file for file in files if "/vendor/" not in f"/{file}"]
    found = select(call, call.words.index("test", start) + 1, _OPTIONS, lambda w: w.startswith((".", module)))

    def packages(folders: Sequence[str]) -> Words:
        return tuple(
            each if each.startswith(".") and each != "..." else f"./{each}"
            for each in seen_from(call, folders)
        )

    @cache
    def functions(file: str) -> list[str]:
        return _FUNCTION.findall(project.text(file))

    def some(files: Sequence[str]) -> Words:
        names = dict.fromkeys(name for file in files for name in functions(file))
        only = ("-run", f"^({'|'.join(names)})$") if 0 < len(names) <= _MOST_NAMES else ()
        return (*found.kept, *only, *packages(list(dict.fromkeys(map(posixpath.dirname, files)))))

    @cache
    def homes() -> dict[tuple[str, str], str]:
        return {(posixpath.dirname(file), name): file for file in files for name in functions(file)}

    def file_of(test: str) -> str:
        package, _, name = test.partition("::")
        folder = within(top, package.removeprefix(module).lstrip("/"))
        return homes().get((folder, re.split("[/ ]", name)[0]), "")

    def is_run(word: str, file: str) -> bool:
        folder = call.path(word.removesuffix("..."))
        return holds(folder, file) if word.endswith("...") else folder == posixpath.dirname(file)

    covered = [f for f in files if not found.filtered and any(is_run(w, f) for w in found.chosen or ["."])]
    return Suite((*found.kept, *packages([within(top, "...")])), files, some, covered, file_of=file_of)


def _module_caches(variables: Mapping[str, str]) -> Iterator[Path]:
    roots = variables.get("GOPATH", f"{variables['HOME']}/go")
    return (Path(root, "pkg/mod") for root in roots.split(os.pathsep))


def _propose(checkout: Checkout) -> Proposal:
    folder = checkout.folder_of("go.mod", "go")
    if folder is None and not checkout.starts("go"):
        return Proposal()
    module = checkout.text(within(folder or "", "go.mod"))
    proposal = Proposal(tools=[checkout.tool("go version", "go", 2)])
    for path in re.findall(r"=>\s*(\.\./\S*)", module):
        proposal.outside += checkout.beyond(folder or "", path)
    if "go.work" not in checkout.sent and (root := checkout.above("go.work")):
        code = "".join(checkout.text(path) for path in checkout.sent if path.endswith(".go"))
        for member in re.findall(r"(?m)^\s*(?:use\s+)?(\.\S*)", text_of(root / "go.work")):
            names = re.findall(r"(?m)^module\s+(\S+)", text_of(root / member / "go.mod"))
            if (
                names
                and checkout.beyond("", str(root / member))
                and re.search(rf'"{re.escape(names[0])}["/]', code)
            ):
                proposal.outside.append((names[0], root))
    return proposal


GO = Ecosystem(
    "go",
    extensions={"go": "go"},
    names=Names(
        source=("go",),
        tests=(r".*_test\.go",),
        helpers=("go",),
        configuration=(r"go\.(?:mod|work)",),
        manifests=("go.mod",),
        lockfiles=("go.sum", "go.work.sum"),
        litter=(r"(?:^|/)cover\.out$",),
        programs_beside=("go.mod",),
    ),
    sections={"go.mod": Sections(ordinary=(), dependencies=("require", "exclude", "replace", "go"))},
    builds={"go.mod": "go build ./..."},
    runners=(Runner("go", ("go",), relayed=("go",), on_relay="relay/go.sh"),),
    own_tests=tested_by(2, {r"go\.mod": "go test ./..."}),
    examiners=("gofmt",),
    compiled=("go",),
    runtime=Runtime(
        conda=(Package("go", ("golang",), "go version", _FIX_UP),),
        warm_caches={"go": ""},
        offline={"GOPROXY": "off"},
        caches={"GOCACHE": "go"},
        kept=("GOPATH", "GOFLAGS", "GOTOOLCHAIN", "CGO_ENABLED"),
        roots=("GOROOT", "GOMODCACHE"),
        under_home=(".goenv",),
        prefix_signs=("pkg/tool",),
        needed=_module_caches,
    ),
    failures=Failures(
        function=r"func (?:\([^)]*\) )?(\w+)",
        check=r"\bpanic\(|\breturn\b.*\b(?:errors\.New|fmt\.Errorf|Err[A-Z]\w*)\b"
        r"|:?= [\w.]*\b[vV]alidate\w*\(",
        catch_alls=(r"(?:\b(?P<error>\w+) :?= )?\brecover\(\)(?:[^{}\n]*\{)?",),
    ),
    suite_cmd=_suite_cmd,
    signals=Signals(_SIGNALS, variables="GOCACHE", exit_call=r"\bos\.Exit\(\s*([^()\n]*)"),
    tools="go|gotestsum",
    propose=_propose,
)
