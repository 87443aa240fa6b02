"""make, and the task runners that are like it."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from remote_spike.ecosystems.base import Ecosystem, Inner, OwnTests, Project, Runtime
from remote_spike.ecosystems.conda import Wish
from remote_spike.ecosystems.diagnosis import Diagnosis
from remote_spike.ecosystems.proposal import C_COMPILER, Checkout, Proposal, Tool, program_of
from remote_spike.ecosystems.syntax.shell import Call
from remote_spike.portable.names import Names
from remote_spike.portable.paths import within
from remote_spike.portable.results.symptoms import Symptoms

_SYMPTOMS = Symptoms(
    not_installed=(r"^g?make(?:\[\d+\])?: ([^\s:]+): (?:No such file or directory|[Cc]ommand not found)",),
    misuse=(
        r"^g?make(?:\[\d+\])?: \*\*\* No (?:rule to make target|targets).*",
        r"^\S*[Mm]akefile:\d+: \*\*\* .*",
    ),
    passed_on=(r"\] Error",),
)
_COMPILERS = (("c-compiler", "cc", "c|pyx"), ("cxx-compiler", "c++", "cc|cpp|cxx"))
_FILES = ("GNUmakefile", "Makefile", "makefile", "justfile", "Justfile")


def _recipes(call: Call, project: Project) -> Iterator[Inner]:
    if asked := call.starting_at("make", "gmake", "just", "$(MAKE)"):
        texts = (project.text(call.path(name)) for name in (*call.values("-f", "--file"), *_FILES))
        for line in _recipe_lines(next(filter(None, texts), ""), asked[1:]):
            yield Inner(line, call.folder, scripted=True)


def _recipe_lines(makefile: str, asked: tuple[str, ...]) -> Iterator[str]:
    text = makefile.replace("\\\n", " ")
    variables = dict(re.findall(r"(?m)^(\w+)[ \t]*[:?]?=[ \t]*(.*)", text)) | {"MAKE": "make"}
    text = re.sub(r"\$[({](\w+)[)}]", lambda match: variables.get(match[1], match[0]), text)
    rules = re.findall(r"(?m)^(\w[^:=\n]*):(?!=)([^;\n]*);?(.*(?:\n[ \t]+.*|\n(?=\n))*)", text)
    targets = {name for names, _, _ in rules for name in names.split()}
    wanted = [word for word in asked if word in targets] or [names.split()[0] for names, _, _ in rules[:1]]
    for target in wanted:
        for names, needs, recipe in rules:
            if target in names.split():
                wanted += [need for need in needs.split() if need not in wanted]
                yield from map(_for_the_shell, recipe.splitlines())


def _for_the_shell(line: str) -> str:
    """Without the signs that only make reads: a leading `@`, the doubling of `$`, variables such as `$<`."""
    return re.sub(r"\$[$<^|%+]", lambda sign: "$" if sign[0] == "$$" else "$@", line.strip().lstrip("@-+"))


def _own_tests(folder: str, project: Project) -> Iterator[OwnTests]:
    for program, names in (("make", (*_FILES[:3], "Makefile.in")), ("just", _FILES[3:])):
        text = "\n".join(project.text(within(folder, name)) for name in names)
        for target in sorted(set(re.findall(r"(?m)^(test|check) *:(?!=)", text)), reverse=True)[:1]:
            yield OwnTests(1, f"{program} {target}", folder)
    if "TESTS" in project.text(within(folder, "Makefile.am")):
        yield OwnTests(1, "make check", folder)


def _configure(checkout: Checkout) -> Proposal:
    """Where ./configure writes the Makefile, and perhaps autoreconf writes that."""
    has_script, has_source = (name in checkout.sent for name in ("configure", "configure.ac"))
    if "Makefile" in checkout.sent or checkout.runs("configure") or not (has_script or has_source):
        return Proposal()
    if not checkout.starts("make") and not any("/" in program_of(call) for call in checkout.calls):
        return Proposal()
    # A copy's files are all of one age, so make could take a committed ./configure to be out of date.
    tools = [Tool(f"{name} --version", name) for name in ("autoconf", "automake")] * has_source
    tools += [Tool("libtoolize --version", "libtool")] * ("LT_INIT" in checkout.text("configure.ac"))
    steps = [*["autoreconf -if"] * has_source, "./configure", *["make"] * (not checkout.starts("make"))]
    return Proposal(
        build=steps, tools=[*tools, Tool("make --version", "make", usual=True), *[C_COMPILER] * has_source]
    )


def _propose(checkout: Checkout) -> Proposal:
    """A program that the command starts, and that only make leaves behind, must be built first."""
    makefile = "".join(map(checkout.text, _FILES[:3]))
    started = (call.path(program) for call in checkout.calls if "/" in (program := program_of(call)))
    targets = set(" ".join(re.findall(r"(?m)^(\w[^:=\n]*):(?!=)", makefile)).split())
    unbuilt = [path for path in started if path in targets and path not in checkout.sent]
    if (proposal := _configure(checkout)).build:
        return proposal
    if unbuilt and not checkout.starts("make"):
        proposal.build = [shlex.join(["make", *unbuilt])]
    if proposal.build or checkout.starts("make"):
        compiles = bool(re.search(r"\$\(CC\)|\bg?cc\b", makefile))
        proposal.tools = [Tool("make --version", "make", usual=True), *[C_COMPILER] * compiles]
    return proposal


def _wishes(_origin: Path | None, commands: str) -> Iterator[Wish]:
    """A new cloud box has neither make nor a compiler."""
    if re.search(r"\b(?:c?make|ctest|configure)\b", commands):
        yield Wish("make", "command -v make")
    if re.search(r"(?<![\w.-])(?:c?make|meson|g?cc|[cg]\+\+|build_ext)(?![\w.-])", commands):
        for package, program, sources in _COMPILERS:
            yield Wish(package, f"command -v {program} || ! find . | grep -qE '[.]({sources})$'")


MAKE = Ecosystem(
    "make",
    names=Names(
        configuration=(
            "(?:gnu)?makefile",
            r"\.?justfile",
            r"taskfile\.ya?ml",
            r"makefile\.(?:am|in)",
            r"configure(?:\.ac)?",
        )
    ),
    builds={"Makefile": "make"},
    runtime=Runtime(wishes=_wishes),
    expand=_recipes,
    own_tests=_own_tests,
    propose=_propose,
    scripts=lambda call: call.values("-f", "--file") if call.runs("make", "gmake") else (),
    diagnose=Diagnosis(_SYMPTOMS),
)
