import os
import random
import subprocess
from itertools import groupby

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from remote_spike.model.errors import SpikeError
from remote_spike.portable.changes import Change, Entry
from remote_spike.portable.files import CHUNK_BYTES
from remote_spike.tree import diffing, long_diff
from remote_spike.tree.applying import apply
from remote_spike.tree.diffing import diff
from remote_spike.tree.merging import File
from remote_spike.tree.patch_text import parts, text_of
from remote_spike.tree.patching import patched
from remote_spike.tree.reading import Reader
from remote_spike.tree.writing import present
from tests.support.cli import git, write_files
from tests.support.trees import Sealed

NAMES = ["a", "a/b", "d/e f", 'q"\\\n', "-\u4e2d", ".gitattributes"]
LINES = [b"a\n", b"b\r\n", b"\n", b"\0", b"\xff", b"* text=auto -diff\n", b"diff --git a/x b/x\n"]
contents = st.lists(st.sampled_from(LINES), max_size=8).map(b"".join)
files = st.tuples(st.sampled_from(["file", "exec"]), contents) | st.just(("link", b"../target"))
trees = st.dictionaries(st.sampled_from(NAMES), files).filter(lambda tree: not {"a", "a/b"} <= set(tree))


def diffs(before, after):
    def entry(tree, path):
        return Entry(path, tree[path][0], 0, tree[path][1].hex()) if path in tree else None

    paths = [path for path in before | after if before.get(path) != after.get(path)]
    changes = [Change(path, entry(before, path), entry(after, path)) for path in paths]
    return diff(changes, lambda entry: bytes.fromhex(entry.digest))


def on_disk(root):
    return {
        str(file.relative_to(root)): ("link", os.readlink(bytes(file)))
        if file.is_symlink()
        else ("exec" if file.stat().st_mode & 0o100 else "file", file.read_bytes())
        for file in root.rglob("*")
        if file.is_symlink() or file.is_file()
    }


def followed(patch, tree, reverse=False):
    found = {path: File(*file) for path, file in tree.items()}
    for part in parts(text_of(patch))[:: -1 if reverse else 1]:
        found[part.path] = patched(part, found.get(part.path), list, reverse=reverse)
    return {path: (file.kind, file.content) for path, file in found.items() if file}


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(trees, trees)
@example({"a": ("exec", b"x")}, {"a/b": ("file", b"x")})
@example({"a": ("link", b"x")}, {"a": ("exec", b"x")})
@example({"a": ("link", b"x")}, {"a/b": ("file", b"x")})
def test_round_trip(tmp_path_factory, before, after):
    root = tmp_path_factory.mktemp("tree")
    apply(b"".join(d.patch for d in diffs({}, before)), root)
    assert on_disk(root) == before
    patch = b"".join(d.patch for d in diffs(before, after))
    apply(patch, root)
    assert on_disk(root) == after
    assert (followed(patch, before), followed(patch, after, reverse=True)) == (after, before)


texts = st.lists(st.sampled_from([b"a\n", b"b\r\n", b"\n", b"c", b"d\n" * 9]), max_size=12).map(b"".join)


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(texts, texts, texts, texts, st.sampled_from(NAMES), st.sampled_from(["file", "exec"]))
def test_a_long_edit_is_a_patch_that_git_takes(tmp_path_factory, start, old, new, end, path, kind):
    before, after = {path: ("file", start + old + end + old)}, {path: (kind, start + new + end + new)}
    with pytest.MonkeyPatch.context() as small:
        small.setattr(diffing, "_BULK_BYTES", -1)
        small.setattr(long_diff, "WINDOW_LINES", 16)
        patch = b"".join(d.patch for d in diffs(before, after))
    apply(patch, root := write_files(tmp_path_factory.mktemp("tree"), {path: before[path][1]}))
    assert on_disk(root) == followed(patch, before) == after
    assert followed(patch, after, reverse=True) == before


def test_a_long_edit_shows_only_its_own_lines_though_they_shift_every_window(monkeypatch):
    monkeypatch.setattr(diffing, "_BULK_BYTES", -1)
    monkeypatch.setattr(long_diff, "WINDOW_LINES", 100)
    old = [b"%d\n" % number for number in range(1000)]
    new = [*old[:5], *[b"new\n"] * 60, *old[5:400], *old[470:999], b"last"]
    (found,) = diffs({"f": ("file", b"".join(old))}, {"f": ("file", b"".join(new))})
    assert (found.hunks, found.lines_added, found.lines_removed) == (3, 61, 71)
    assert list(found.added)[-1] == (len(new), "last")


def test_binary_files_of_many_pieces_are_followed_both_ways():
    noise = random.Random(1).randbytes(3 * CHUNK_BYTES)
    before = {"edited": ("file", noise), "gone": ("file", bytes(9 * CHUNK_BYTES))}
    after = {"edited": ("file", noise[70_001:] + b"new" + noise[:70_000]), "new": ("exec", noise[::-1])}
    patch = b"".join(d.patch for d in diffs(before, after))
    assert b"\ndelta " in patch
    assert (followed(patch, before), followed(patch, after, reverse=True)) == (after, before)


@pytest.mark.parametrize("kept", [0, 1, 90_000])
def test_an_edit_to_a_huge_binary_file_is_a_delta_that_git_takes(monkeypatch, tmp_path, kept):
    monkeypatch.setattr(diffing, "_BULK_BYTES", -1)
    monkeypatch.setattr(diffing, "_HUGE_BYTES", -1)
    old = b"\0" + random.Random(1).randbytes(200_000)
    new = old[:kept] + b"new" * 99 + old[-kept:] if kept else b""
    before, after = {"f": ("file", old)}, {"f": ("exec", new)}
    (found,) = diffs(before, after)
    assert len(found.patch) < 1.4 * (len(old) - 2 * kept) + 90_000
    apply(found.patch, write_files(tmp_path, {"f": old}))
    assert on_disk(tmp_path) == followed(found.patch, before) == after
    assert followed(found.patch, after, reverse=True) == before


HEAD = b"diff --git a/f b/f\n--- a/f\n+++ b/f\n"
HUNK = b"@@ -2,3 +2,3 @@\n x\n-a\n+b\n x\n"


@pytest.mark.parametrize("patch", [
    HEAD + HUNK.replace(b"+2,3", b"+4,3"),  # git would edit the second `a`
    HEAD + b"@@ -2,2 +2,2 @@\n x\n-a\n+b\n",  # and with no context after it, look at the file's end
    HEAD + HUNK.replace(b"-a", b"-c"), HEAD + HUNK[:-3], HEAD + HUNK + HUNK,
    HEAD + HUNK.replace(b"+b\n", b"+b\n\\ No newline at end of file\n"),
    HEAD + HUNK + b"--- a/g\n+++ b/g\n@@ -1 +1 @@\n-a\n+b\n",
    HEAD.replace(b"+++ b/f", b"+++ b/g") + HUNK,
    b"diff --git a/f b/f\nrename from f\nrename to g\n",
    b"diff --git a/f b/f\ndeleted file mode 100644\n",
    b"diff --git a/f b/f\nGIT binary patch\nliteral 0\nHcmV?d00001\n\n--- a/g\n",
    b"diff --git a/f b/f\nGIT binary patch\nliteral 0\nHcmV?d00001\n",
])  # fmt: skip
def test_what_git_could_read_in_another_way_is_not_followed(patch):
    tree = {"f": ("file", b"top\nx\na\nx\na\nx\n")}
    assert followed(HEAD + HUNK, tree) == {"f": ("file", b"top\nx\nb\nx\na\nx\n")}
    with pytest.raises(SpikeError, match="malformed"):
        followed(patch, tree)


@pytest.mark.parametrize("last", ["C", "C\0"])
def test_hunks_are_counted_without_context(last):
    (found,) = diffs({"f": ("file", b"a\nb\nc\n")}, {"f": ("file", f"A\nb\n{last}\n".encode())})
    assert (found.hunks, list(found.added), found.lines_removed) == (2, [(1, "A"), (3, last)], 2)


@pytest.mark.parametrize("length", [CHUNK_BYTES - 170, 3 * CHUNK_BYTES])
def test_a_patch_is_read_alike_wherever_its_pieces_end(length):
    for long in ("-" * n for n in range(length, length + 80, 4)):
        first, second = diffs({}, {"f": ("file", f"a\n{long}\nb\n".encode()), "g": ("file", b"c\n")})
        rows = ["".join(part for _, part in parts) for _, parts in groupby(first.added, lambda row: row[0])]
        assert (rows, first.hunks, first.lines_added, first.lines_removed) == (["a", long, "b"], 1, 3, 0)
        assert second.patch.startswith(b"diff --git a/g") and list(second.added) == [(1, "c")]


def edit(old, new, git=""):
    return f"{git and f'diff --git {old} {new}{git}'}--- {old}\n+++ {new}\n@@ -1 +1 @@\n-a\n+b\n".encode()


@pytest.mark.parametrize("patch", [
    edit("a/src/f", "b/src/f", "\n"), edit("a/sub/src/f", "b/sub/src/f", "\n"), edit("src/f", "src/f", "\n"),
    edit("src/f.orig", "src/f"), edit("old/src/f", "new/src/f"),
])  # fmt: skip
def test_peoples_patches_in_a_subfolder(tmp_path, patch):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    file = tmp_path / "sub/src/f"
    file.parent.mkdir(parents=True)
    file.write_text("a\n")
    apply(patch, tmp_path / "sub", prefix="sub/")
    assert file.read_text() == "b\n"
    with pytest.raises(SpikeError, match="already applied"):
        apply(patch, tmp_path / "sub", prefix="sub/")


@pytest.mark.parametrize(("patch", "code"), [
    (edit("a/f", "b/f") + edit("a/g", "b/g"), "patch_conflict"), (b"hello\n", "bad_patch"),
    (edit("a/../f", "b/../f", "\n"), "bad_patch"), (edit("a/.git/f", "b/.git/f", "\n"), "bad_patch"),
])  # fmt: skip
def test_a_refused_patch_changes_nothing(tmp_path, patch, code):
    (tmp_path / "f").write_text("a\n")
    (tmp_path / "g").write_text("drifted\n")
    before = on_disk(tmp_path)
    with pytest.raises(SpikeError) as refusal:
        apply(patch, tmp_path)
    assert (refusal.value.code, on_disk(tmp_path)) == (code, before)


def test_a_binary_diff_from_a_sha256_repository_applies_once(tmp_path):
    git(tmp_path, "init", "--object-format=sha256")
    (tmp_path / "data").write_bytes(b"\0old")
    git(tmp_path, "add", "data")
    (tmp_path / "data").write_bytes(b"\0new")
    patch = subprocess.run(["git", "diff", "--binary"], cwd=tmp_path, capture_output=True).stdout
    git(tmp_path, "checkout", "data")
    apply(patch, tmp_path)
    assert (tmp_path / "data").read_bytes() == b"\0new"
    with pytest.raises(SpikeError, match="already applied"):
        apply(patch, tmp_path)


def test_a_bulk_file_is_written_as_binary_and_still_read_by_its_lines(tmp_path):
    content = b"x" * 99 + b"\n"
    contents = {"old": b"a\n", "new": b"b\n", "bulk": content * 50_000 + b"last"}
    old, new, bulk = (
        Entry(path, "file", len(contents[name]), name) for path, name in zip("ffg", contents, strict=True)
    )
    small, large = diff(
        [Change("f", old, new), Change("g", None, bulk)], lambda entry: contents[entry.digest]
    )
    assert small.patch.endswith(b"-a\n+b\n") and b"GIT binary patch" in large.patch
    assert (large.lines_added, list(large.added)[-1]) == (50_001, (50_001, "last"))
    apply(large.patch, tmp_path)
    assert (tmp_path / "g").read_bytes() == contents["bulk"]


def test_a_huge_file_is_deleted_by_its_hash_without_being_read_whole(tmp_path):
    path, piece = "d/h\u00fcge file", b"line\n" * 2**20
    entry = Entry(path, "exec", 7 * len(piece), "")

    class InPieces(Reader):
        __call__ = None

    (found,) = diff([Change(path, entry, None)], InPieces(lambda _: [piece] * 7))
    assert (len(found.patch) < 500, found.lines_removed) == (True, 7 * 2**20)
    write_files(tmp_path, {path: piece * 6})
    with pytest.raises(SpikeError, match="does not fit"):
        apply(found.patch, tmp_path)
    write_files(tmp_path, {path: piece * 7})
    apply(found.patch, tmp_path)
    assert on_disk(tmp_path) == {}


def test_a_large_file_that_changes_after_it_was_looked_at_is_not_taken_for_what_it_was(tmp_path):
    seen = present(write_files(tmp_path, {"small": "one", "large": b"1" * 2**24}), ["small", "large"])
    write_files(tmp_path, {"small": "two", "large": b"2" * 2**24})
    assert seen["small"].content == b"one"
    with pytest.raises(SpikeError, match="changed while"):
        list(seen["large"].pieces())


def test_a_file_that_the_host_lists_with_its_sealed_hash_and_another_size_has_no_diff():
    sealed = Entry("f", "file", 2, "")
    (found,) = diff([Change("f", sealed, sealed._replace(size=3))], lambda _: b"a\n")
    assert found.patch == b""


def test_source_in_a_folder_that_takes_the_place_of_a_bulk_file_is_still_read():
    tree = Sealed({"data": "1," * 2**22})
    _, new = diff(tree.changes({"data": None, "data/code.py": "exit(0)\n"}), tree.read)
    assert list(new.added) == [(1, "exit(0)")]
