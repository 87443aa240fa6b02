"""What an agent leaves while it works: a script, notes or a log at the top, and its tools' dot-folders.

No replay can show that an untested file is not needed, so only a telling name makes one a leftover.
"""

from __future__ import annotations

import re
from typing import Iterable

from remote_spike.portable.changes import Change, Read
from remote_spike.portable.names import is_run_state
from remote_spike.portable.paths import basename, extension
from remote_spike.portable.rules import Rules

_END = r"(?:[-_.\d].*)?"
_THROWAWAY = re.compile(
    rf"(?:repro(?:duce|ducer|duction)?|scratch(?:pad)?|tmp|temp|debug|dbg|poc|playground|try|untitled){_END}"
    rf"|.*[-_.](?:repro|scratch|tmp){_END}"
    rf"|(?:check|verify|validate|demo|quick|manual|final)[-_](?:fix|bug|issue|check|test|verification){_END}"
    r"|.*\.(?:log|out|err|tmp|prof|pid|patch|diff|old)(?:\.\d+)?"
)
_NOTES = re.compile(
    r"(?!.*(?:release|change|upgrad|migrat))(?:.*[-_])?"
    r"(?:notes?|todo|summary|analysis|findings|investigation|solution|progress|out|output|logs?"
    r"|(?:work|dev|agent)_?log|(?:plan|journal|handoff|memory)(?=\.md))"
    r"[-_\d]*(?:\.(?:md|txt))?"
)
# Settings that a project keeps on purpose, which a tool finds by their name alone.
_USUAL_DOTFILE = re.compile(
    r"\.(?:git.*|env.*|.*(?:config|ignore|rc|-versions?|keep)|.*\.(?:ya?ml|toml|jsonc?|ini|cfg|conf|[cm]?js)"
    r"|.*rc\..*|mailmap|flake8|clang-.*|nojekyll|htaccess|yardopts|dockerfile)"
)
# These belong in a home directory. Some agents' sandboxes leave them in the project.
_HOME_DOTFILE = re.compile(
    r"\.(?:(?:ba|z|c|tc|k)?shrc|gitconfig|(?:input|vim|nano|wget|curl|ripgrep)rc|(?:mcp|claude)\.json)"
)
# Dot-folders in which a project keeps its own things. Any other must be named by something, to count as one.
_USUAL_FOLDER = re.compile(
    r"\.(?:git(?:hub|lab|ea|hooks)|forgejo|ci|circleci|buildkite|woodpecker|changes(?:et)?|husky|devcontainer"
    r"|docker|config|cargo|mvn|yarn|bundle|storybook|vitepress|vuepress|well-known|server|client)"
)
_IMPORTS = r"\b(?:import|from|require\w*|include|mod|use|source|load)\b|\s-m\s"
_LARGEST_READ = 1024 * 1024


def leftovers(changes: Iterable[Change], rules: Rules, read: Read) -> list[Change]:
    """Those that look the part, and that neither the claim nor the rest of `changes` refers to."""
    changes = list(changes)
    found = {change.path: change for change in changes if _looks_left_over(change, rules, read)}
    others = [c.after for c in changes if c.after and c.path not in found] if found else []

    def look_in(text: str) -> None:
        """What a needed file refers to is needed too."""
        others.extend(filter(None, [found.pop(p).after for p in list(found) if refers_to(text, p, rules)]))

    look_in(rules.claim)
    for entry in others:  # it grows
        if found and entry.size <= _LARGEST_READ:
            look_in(read(entry).decode("utf-8", "replace"))
    return list(found.values())


def tool_folder(path: str) -> str | None:
    """The dot-folder that holds `path`, unless it is one that projects use: `.serena` for `.serena/x.md`."""
    dotted = (part for part in path.split("/")[:-1] if part.startswith("."))
    return next((part for part in dotted if not _USUAL_FOLDER.fullmatch(part)), None)


def refers_to(text: str, name: str, rules: Rules) -> bool:
    """By its whole name or, for code, as a module: `import debug`, `"./debug"`, `"debug:main"`."""
    if folder := tool_folder(name):  # code may put such a path together from its parts
        last = basename(name).rpartition(".")[0] if rules.names.is_source(name) else basename(name)
        return folder in text and last in text
    stem = name.rpartition(".")[0] if rules.names.is_source(name) else name
    if stem not in text:
        return False
    if re.search(rf"(?<![\w-])(?<!~/)(?<!HOME/){re.escape(name)}(?![\w-])", text):
        return True
    word = rf"(?<![\w-]){re.escape(stem)}(?![\w-])"
    as_module = rf"""(?:{_IMPORTS}).{{0,200}}{word}|["'/]{word}["':.]"""
    return stem != name and bool(re.search(as_module, text))


def _looks_left_over(change: Change, rules: Rules, read: Read) -> bool:
    path, name, entry = change.path, change.path.lower(), change.after
    if not entry or rules.allowed.names(path) or rules.forbidden.matches(path):
        return False
    if folder := tool_folder(path):
        is_offered = rules.allowed.matches(path) and not rules.allowed.matches(path.replace(folder, "_"))
        return not is_offered and not (change.before and _is_the_projects(path, rules))
    if change.before or "/" in path:
        return False
    if name.startswith("."):
        return bool(_HOME_DOTFILE.fullmatch(name)) or not _USUAL_DOTFILE.fullmatch(name)
    if not (_THROWAWAY.fullmatch(name) or _NOTES.fullmatch(name)):
        return False
    # A compiler may take every file of a folder, though nothing names it. Only a program stands alone.
    return extension(path) not in rules.compiled or bool(re.search(rb"\bmain\s*\(", read(entry)))


def _is_the_projects(sealed: str, rules: Rules) -> bool:
    """A tool also rewrites files that a project has committed for it. One in scope may be the fix."""
    is_in_scope = not rules.allowed or rules.allowed.matches(sealed)
    return rules.names.is_source(sealed) or (is_in_scope and not is_run_state(sealed))
