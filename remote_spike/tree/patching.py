"""Follow a patch that `diffing` made, a piece at a time. `git apply` would hold each file three times over.

A bundle's patch is a stranger's, and its reviewer will give it to git. So nothing is taken here that git
could read in another way: no rename, no hunk out of its place, and no text that is not part of the patch.
"""

from __future__ import annotations

import base64
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import IO

from remote_spike.model.errors import SpikeError
from remote_spike.portable.files import CHUNK_BYTES
from remote_spike.portable.text import one_line
from remote_spike.tree.git import KINDS
from remote_spike.tree.merging import File
from remote_spike.tree.patch_text import NO_NEWLINE, ROW_LENGTHS, Section
from remote_spike.tree.reading import opened

Keep = Callable[[Iterable[bytes]], Iterable[bytes]]  # stores pieces, and gives them back as often as asked
_HEAD = re.compile(
    rb"""
    diff\ --git\ (?P<quote>")?a/
        (?P<name>(?(quote)(?:[ !#-\[\]-~]|\\[abtnvfr"\\]|\\[0-3][0-7]{2})+"|[ !#-\[\]-~]+))
        \ (?(quote)")b/(?P=name)\n
    (?: old\ mode\ (?P<old>100644|100755)\nnew\ mode\ (?P<new>100644|100755)\n
      | new\ file\ mode\ (?P<added>100644|100755|120000)\n
      | deleted\ file\ mode\ (?P<deleted>100644|100755|120000)\n )?
    (?: index\ [0-9a-f]+\.\.[0-9a-f]+(?:\ (?:100644|100755|120000))?\n )?
    (?: (?P<binary>GIT\ binary\ patch\n)
      | ---\ (?(added)/dev/null|(?(quote)")a/(?P=name)\t?)\n
        \+\+\+\ (?(deleted)/dev/null|(?(quote)")b/(?P=name)\t?)\n
      | \Z )
    """,
    re.VERBOSE,
)
_HUNK = re.compile(rb"@@ -(\d{1,12})(?:,(\d{1,12}))? \+(\d{1,12})(?:,(\d{1,12}))? @@.*\n")
_BLOCK = re.compile(rb"(literal|delta) (\d{1,30})\n")
_DIGITS = b"".join(base64.b85encode(value.to_bytes(4))[-1:] for value in range(85))
_ROWS = re.compile(rb"(?:z[%s]{65}\n)*([A-Za-z])((?:[%s]{5})+)\n" % ((re.escape(_DIGITS),) * 2))


def patched(section: Section, file: File | None, keep: Keep, *, reverse: bool = False) -> File | None:
    """What one of a patch's `parts` makes of a file. None stands for no file."""
    try:
        return _patched(section, file, keep, reverse)
    except (ValueError, OverflowError, zlib.error) as error:
        detail = f"The patch of {one_line(section.path[:200])} is malformed, or does not fit the sealed file."
        raise SpikeError("bad_patch", detail, "Read it with `remote-spike diff`.") from error


def _patched(section: Section, file: File | None, keep: Keep, reverse: bool) -> File | None:
    head = _matched(_HEAD.match(section.head))
    names = ("old", "new", "added", "deleted")
    old, new, added, deleted = (KINDS.get((head[name] or b"").decode()) for name in names)
    if reverse:
        old, new, added, deleted = new, old, deleted, added
    _need(bool(added) != bool(file) and not (old and file and file.kind == "link"))
    read: Callable[[], Iterable[bytes]] = file.pieces if file else list
    body = Section(section.text, section.start + head.end(), section.end)
    if body.start < body.end:
        with opened(body) as patch:
            read = keep((_binary if head["binary"] else _text)(patch, read(), reverse)).__iter__
    if deleted:
        _need(not any(read()))
        return None
    return File(added or new or (file.kind if file else "file"), read)


def _text(patch: IO[bytes], before: Iterable[bytes], reverse: bool) -> Iterator[bytes]:
    gone, come = (b"+", b"-") if reverse else (b"-", b"+")
    taken = given = 0  # lines of the old file and of the new one
    with opened(before) as old:
        sign = patch.read(1)
        while sign:
            numbers = [int(n) for n in _matched(_HUNK.fullmatch(sign + patch.readline(1024))).groups(b"1")]
            start, to_take, new_start, to_give = numbers[2:] + numbers[:2] if reverse else numbers
            between = start - bool(to_take) - taken
            _need(0 <= between == new_start - bool(to_give) - given)
            yield from _lines(old, between)
            taken, given = taken + between + to_take, given + between + to_give
            sign, last = patch.read(1), b""
            while to_take or to_give:
                last, takes, gives = sign, sign != come, sign != gone
                to_take, to_give, ended = to_take - takes, to_give - gives, False
                _need(sign in (b" ", b"-", b"+") and to_take >= 0 and to_give >= 0)
                while not ended:
                    part = patch.readline(CHUNK_BYTES)
                    if not (ended := part.endswith(b"\n")):
                        _need(part)
                    elif (sign := patch.read(1)) == b"\\":
                        _need(sign + patch.readline(1024) == NO_NEWLINE and not (gives and to_give))
                        part, sign = part[:-1], patch.read(1)
                        _need(not takes or old.read(len(part) + 1) == part)
                        takes = False
                    if takes:
                        _need(old.read(len(part)) == part)
                    if gives:
                        yield part
            # Git puts a hunk with no context after it at the file's end, whatever its numbers say.
            _need(last == b" " or not old.read(1))
        yield from iter(partial(old.read, CHUNK_BYTES), b"")


def _lines(file: IO[bytes], count: int) -> Iterator[bytes]:
    """The next `count` lines, in pieces."""
    while count:
        # No more bytes than lines are left, so this cannot go too far.
        piece = file.read(min(count, CHUNK_BYTES)) if count > 64 else file.readline(CHUNK_BYTES)
        _need(piece)
        count -= piece.count(b"\n")
        yield piece


def _binary(patch: IO[bytes], before: Iterable[bytes], reverse: bool) -> Iterator[bytes]:
    """The first block leads forward. The second, which a huge deleted file lacks, leads back."""
    for is_wanted in (not reverse, reverse):
        if not (line := patch.readline(64)) and not is_wanted:
            break
        (form, size), content = _matched(_BLOCK.fullmatch(line)).groups(), _decoded(patch)
        if not is_wanted:
            sum(map(len, content))  # only to check it
        elif form == b"literal":
            yield from _inflated(content, int(size))
        else:
            yield from _delta(_inflated(content, int(size)), before)
    _need(not patch.read(1))


def _decoded(patch: IO[bytes]) -> Iterator[bytes]:
    """A block's rows, each of which is a letter for its length and then base 85."""
    rows = iter(partial(patch.readline, 67), b"\n")
    while batch := list(islice(rows, 4096)):
        letter, last = _matched(_ROWS.fullmatch(b"".join(batch))).groups()
        digits = b"".join(row[1:-1] for row in batch).translate(bytes.maketrans(_DIGITS, bytes(range(85))))
        # All groups of five at once, side by side in one number: `b85decode` takes ten times as long.
        lanes, number = bytearray(len(digits) // 5 * 4), 0
        for place in range(5):
            lanes[3::4] = digits[place::5]
            number = number * 85 + int.from_bytes(lanes)
        yield number.to_bytes(len(lanes))[: len(lanes) - len(last) // 5 * 4 + ROW_LENGTHS.index(letter)]


def _inflated(pieces: Iterable[bytes], size: int) -> Iterator[bytes]:
    stream = zlib.decompressobj()
    for piece in pieces:
        _need(not stream.eof)
        rest = piece
        while not stream.eof and (part := stream.decompress(rest, CHUNK_BYTES)):
            rest, size = stream.unconsumed_tail, size - len(part)
            _need(size >= 0)
            yield part
    _need(stream.eof and not size)


def _delta(pieces: Iterable[bytes], before: Iterable[bytes]) -> Iterator[bytes]:
    """Git's delta: two sizes, and then orders to copy from the old file or to insert what follows."""
    with opened(pieces) as delta, opened(before) as old:
        for _ in range(2):
            while delta.read(1) >= b"\x80":
                pass
        while order := int.from_bytes(delta.read(1)):
            size, source = order, delta
            if order & 0x80:
                fields = b"".join(delta.read(1) if order >> bit & 1 else b"\0" for bit in range(7))
                old.seek(int.from_bytes(fields[:4], "little"))
                size, source = int.from_bytes(fields[4:], "little") or 2**16, old
            _need(len(piece := source.read(size)) == size)
            yield piece


def _matched(match: re.Match[bytes] | None) -> re.Match[bytes]:
    if not match:
        raise ValueError
    return match


def _need(condition: object) -> None:
    if not condition:
        raise ValueError
