"""The hunks of an edit to a large text file. Git would hold both sides, and 100 bytes more for each line."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import IO

from remote_spike.portable import files
from remote_spike.tree.git import private_git
from remote_spike.tree.patch_text import NO_NEWLINE
from remote_spike.tree.reading import opened

WINDOW_LINES = 250_000  # after a longer run of added or removed lines, the rest counts as rewritten
_CONTEXT = 3
_HUNK = re.compile(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_Step = tuple[int, int, int]  # so many lines stay, then so many go, and so many come


def hunks(before: Iterable[bytes], after: Iterable[bytes]) -> Iterator[bytes]:
    """Yields them as git writes them, with three lines of context. Each file is read twice."""
    with opened(before) as old, opened(after) as new, tempfile.TemporaryFile() as body:
        at, starts = [0, 0], None  # lines read of each file: so far, and before the open hunk

        def take(count: int, sign: bytes = b"") -> None:
            """Read on in both files, or in the one that `sign` names. Signed lines join the hunk."""
            for side in {b"-": [0], b"+": [1]}.get(sign, [0, 1]):
                at[side] += count
                for line in islice((old, new)[side], count):
                    if sign and (side or sign == b"-"):
                        body.writelines((sign, line, b"" if line.endswith(b"\n") else b"\n" + NO_NEWLINE))

        for same, gone, come in _steps(before, after):
            stay = same
            if starts and (stay > 2 * _CONTEXT or not (gone or come)):
                take(min(stay, _CONTEXT), b" ")
                spans = ((start + (end > start), end - start) for start, end in zip(starts, at, strict=True))
                yield b"@@ -%d,%d +%d,%d @@\n" % tuple(number for span in spans for number in span)
                body.seek(0)
                yield from iter(partial(body.read, files.CHUNK_BYTES), b"")
                body.truncate(body.seek(0))
                stay, starts = stay - _CONTEXT, None
            if gone or come:
                if not starts:
                    take(max(stay - _CONTEXT, 0))
                    stay, starts = min(stay, _CONTEXT), tuple(at)
                for count, sign in ((stay, b" "), (gone, b"-"), (come, b"+")):
                    take(count, sign)


def _steps(before: Iterable[bytes], after: Iterable[bytes]) -> Iterator[_Step]:
    """From one file to the other, a window at a time. Only the last step changes nothing."""
    with opened(before) as old, opened(after) as new:
        ours, theirs, carried = _filled([], old), _filled([], new), 0
        while ours or theirs:
            steps = _compared(ours, theirs)
            # What differs at a window's end may only have been pushed out of it, so the next starts there.
            if len(steps) > 1 and not steps[-1][0] and WINDOW_LINES in (len(ours), len(theirs)):
                shorter = [*steps[:-2], (steps[-2][0], 0, 0)]
                steps = shorter if max(_lengths(shorter)) > WINDOW_LINES // 8 else steps
            for same, gone, come in steps:
                carried += same
                if gone or come:
                    yield carried, gone, come
                    carried = 0
            taken, given = _lengths(steps)
            ours, theirs = _filled(ours[taken:], old), _filled(theirs[given:], new)
        yield carried, 0, 0


def _filled(window: list[int], file: IO[bytes]) -> list[int]:
    """A line is known by its hash, so a window is small however long its lines are."""
    return [*window, *map(hash, islice(file, WINDOW_LINES - len(window)))]


def _lengths(steps: list[_Step]) -> tuple[int, int]:
    return sum(same + gone for same, gone, _ in steps), sum(same + come for same, _, come in steps)


def _compared(ours: list[int], theirs: list[int]) -> list[_Step]:
    steps, at = [], 0
    if ours != theirs:
        with private_git() as git:
            for name, window in (("old", ours), ("new", theirs)):
                with (git.cwd / name).open("w") as file:
                    file.writelines(f"{line}\n" for line in window)
            found = git.run("diff", "--no-index", "--unified=0", "old", "new", ok=(0, 1)).stdout
        for hunk in _HUNK.finditer(found):
            line, gone, come = map(int, hunk.groups(b"1"))
            steps.append((line - bool(gone) - at, gone, come))
            at = line - bool(gone) + gone
    return [*steps, (len(ours) - at, 0, 0)]
