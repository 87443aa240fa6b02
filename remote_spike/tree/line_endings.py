"""Files that a checkout has with CRLF and its repository stores with LF.

Tests run on the checkout's form. A patch is written in the repository's, so that it fits any clone.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Container, Iterable
from pathlib import Path

from remote_spike.portable.changes import Change, Entry, Read
from remote_spike.portable.paths import extension
from remote_spike.tree.git import ANY_EXIT, Git
from remote_spike.tree.reading import Reader, pieces_of

Add = Callable[[Iterable[bytes]], tuple[int, str]]  # stores content, and gives its size and digest
_NOT_TEXT = re.compile(rb"\0|\r(?!\n)")
_MARKED_AS_TEXT = [f":(attr:{attribute})" for attribute in ("text", "text=auto", "eol=crlf", "eol=lf")]


def converted_in(directory: Path, paths: Container[str]) -> tuple[str, ...]:
    """Those of `paths` whose line endings git would change as it commits them."""
    git = Git(directory, user_config=True)
    setting = git.run("config", "--type=bool-or-str", "core.autocrlf", ok=ANY_EXIT).stdout.strip()
    scope = [] if setting in (b"true", b"input") else _MARKED_AS_TEXT
    flags = ("-z", "--eol", "--cached", "--others", "--exclude-standard")
    rows = (record.partition("\t") for record in git.records("ls-files", *flags, "--", *scope, ok=ANY_EXIT))
    # As in git, a file that is stored with CRLF keeps them.
    converts = re.compile(r"i/(?:lf|none)? +w/(?:crlf|mixed) +attr/(?!-text)").match
    return tuple(sorted({path for facts, _, path in rows if converts(facts) and path in paths}))


def to_lf(content: bytes) -> bytes:
    return content if _NOT_TEXT.search(content) else content.replace(b"\r\n", b"\n")


def to_crlf(content: bytes) -> bytes:
    return content if _NOT_TEXT.search(content) else to_lf(content).replace(b"\n", b"\r\n")


def as_stored(read: Read, converted: Collection[str]) -> Read:
    """Reads files as the repository would store them."""
    paths = set(converted)
    return Reader(lambda e: [to_lf(read(e))] if e.path in paths and _is_file(e) else pieces_of(e, read))


def rewritten(entry: Entry, form: Callable[[bytes], bytes], read: Read, add: Add) -> Entry:
    return Entry(entry.path, entry.kind, *add([form(read(entry))])) if _is_file(entry) else entry


def evened(changes: Iterable[Change], converted: Collection[str], read: Read, add: Add) -> list[Change]:
    """The changes, less whatever an editor did to line endings that git would undo.

    A new file is taken to be converted if others of its kind are, and gets the repository's form.
    """
    paths, kinds = set(converted), set(map(extension, converted))
    found = []
    for change in changes:
        path, before, after = change.path, change.before, change.after
        if after and path in paths:
            after = rewritten(after, to_crlf, read, add)
            if before and after == rewritten(before, to_crlf, read, add):
                continue
        elif after and not before and extension(path) in kinds:
            after = rewritten(after, to_lf, read, add)
        found.append(Change(path, before, after))
    return found


def _is_file(entry: Entry) -> bool:
    return entry.kind in ("file", "exec")
