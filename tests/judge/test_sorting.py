import pytest

from remote_spike.judge.sorting import reasons, set_aside, sort, too_many_hunks
from remote_spike.model.seal import Withheld
from remote_spike.portable.changes import Change, Entry, FileDiff
from remote_spike.witnesses.discover import Witnesses
from tests.support.trees import Sealed

SEALED = """src/app/__init__.py src/app/money.py src/app/test/__init__.py src/app/test/client.py
src/app/snapshots/store.py tests/test_money.py tests/data.json fixtures/oracle.json answers.json tool.py
pyproject.toml uv.lock docs/hypothesis_testing.md web/a.test.ts web/__snapshots__/a.snap go/a_test.go
tests/app.db old.pyc src/app/ab_test.py"""
FILES = dict.fromkeys(SEALED.split(), "old")


def outcome(tree, edits):
    result = sort(tree.changes(edits), Witnesses(tree.seal, tree.read), tree.read)
    assert len(result.patch + result.stored + result.rejected + result.scratch) == len(edits)
    assert all(reason.detail.startswith(reason.path) for reason in reasons(result))
    fate = "stored" if result.stored else "scratch" if result.scratch else "patch"
    return " ".join(reason.code for reason in reasons(result)) or fate


@pytest.mark.parametrize(
    ("path", "allowed", "expected"),
    [
        ("src/app/money.py", "", "patch"),
        ("src/app/money.py", "src/other.py", "out_of_scope"),
        ("src/app/test/client.py", "", "patch"),
        ("src/app/snapshots/store.py", "", "patch"),
        ("src/app/json.py", "", "patch"),
        ("src/app/ab_test.py", "src/app/ab_test.py", "patch"),
        *((path, "", "patch") for path in ("db/oracle/schema.sql", "app/test/page.tsx", "vm.snapshot.ts")),
        ("hypothesis.py", "", "patch"),
        ("docs/hypothesis_testing.md", "", "patch"),
        ("docs/hypothesis_notes.md", "", "patch"),
        ("HYPOTHESIS.md", "HYPOTHESIS.md", "spike_file_changed"),
        ("HYPOTHESIS-2.md", "", "second_hypothesis"),
        ("sub/Spike.md", "", "second_hypothesis"),
        ("tests/test_money.py", "", "stored"),
        ("tests/test_money.py", "tests", "stored"),
        ("tests/test_money.py", "src", "witness_changed"),
        ("tests/test_money.py", "tests/test_money.py", "stored"),
        ("tests/test_new.py", "", "stored"),
        ("tests/test_new.py", "src", "witness_changed out_of_scope"),
        ("tests/conftest.py", "", "witness_changed"),
        ("tests/data.json", "tests/data.json", "witness_changed"),
        ("fixtures/twin.json", "", "witness_changed"),
        ("answers.json", "answers.json", "witness_changed"),
        ("web/__snapshots__/a.snap", "**", "witness_changed"),
        ("web/a.test.ts", "", "stored"),
        ("go/a_test.go", "", "stored"),
        ("pyproject.toml", "pyproject.toml", "witness_changed"),
        *((path, "", "witness_changed") for path in ("pytest.ini", "x.pth", "jest.config.js", "Makefile")),
        *((path, "", "witness_changed") for path in ("pytest.py", "_pytest/__init__.py", "src/json.py")),
        *((path, "src", "witness_changed out_of_scope") for path in ("testutils.py", "test_support/a.py")),
        ("x.dist-info/entry_points.txt", "", "witness_changed"),
        ("tool.py", "**", "witness_changed"),
        ("tool.py", "tool.py", "patch"),
        ("out.csv", "", "stored"),
        ("uv.lock", "**", "lockfile_changed"),
        ("uv.lock", "uv.lock", "patch"),
        ("secret/a.py", "secret/a.py", "forbidden_path"),
        ("secret/test_a.py", "", "witness_changed forbidden_path"),
    ],
)
def test_one_path(path, allowed, expected):
    tree = Sealed(
        FILES,
        "python -m pytest && python tool.py out.csv",
        allowed_paths=tuple(allowed.split()),
        oracle_paths=("answers.json",),
        forbidden_paths=("secret",),
    )
    assert outcome(tree, {path: "new"}) == expected


def test_a_runners_settings_are_no_test_though_they_lie_among_them():
    tree = Sealed({"tests/settings.py": ""}, "pytest --ds tests.settings")
    assert outcome(tree, {"tests/settings.py": "new"}) == "witness_changed"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        *((path, "scratch") for path in "repro.py reproduce_issue.py debug.log NOTES.md notes.txt".split()),
        *((path, "scratch") for path in ".scratch FIX_SUMMARY.md verify_fix.sh out.txt tmp2.js".split()),
        *((path, "patch") for path in "CHANGELOG.md RELEASE_NOTES.md .gitignore .prettierrc .env".split()),
        *((path, "patch") for path in "template.py notes.py debugger.py check_digit.py debug.go".split()),
        *((path, "patch") for path in "src/repro.py docs/notes.md migrations/0002_fix.py".split()),
        ("test_repro.py", "stored"),
        ("conftest.py", "witness_changed"),
        ("debug.sql", "forbidden_path"),
    ],
)
def test_scratch(path, expected):
    assert outcome(Sealed(FILES, forbidden_paths=("*.sql",)), {path: "new"}) == expected


@pytest.mark.parametrize(
    ("files", "edits", "keys", "expected"),
    [
        ({}, {"app.py": "from debug import trace"}, {}, "patch"),
        ({}, {"app.py": "run('python debug.py')"}, {}, "patch"),
        ({}, {"app.py": "log.debug('x')"}, {}, "scratch"),
        ({}, {"notes.txt": "Run debug.py"}, {}, "scratch"),
        ({}, {"app.py": "import tmp", "tmp.py": "import debug"}, {}, "patch"),
        ({"tests/test_a.py": "import debug"}, {}, {}, "patch"),
        ({}, {}, {"claim": "debug.py prints the state."}, "patch"),
        ({}, {}, {"allowed_paths": ("debug.py",)}, "patch"),
        ({}, {}, {"allowed_paths": ("src",)}, "scratch"),
    ],
)
def test_a_file_that_something_refers_to_is_no_scratch(files, edits, keys, expected):
    assert outcome(Sealed(files, **keys), {"debug.py": "new", **edits}) == expected


def test_the_snapshots_of_a_new_test_are_set_aside_with_it():
    snapshot = {"web/__snapshots__/b.test.ts.snap": "new"}
    assert outcome(Sealed(FILES), {"web/b.test.ts": "new", **snapshot}) == "stored"
    assert outcome(Sealed(FILES), snapshot) == "witness_changed"
    assert outcome(Sealed({"web/b.test.ts": "old"}), snapshot) == "witness_changed"


GENERATED = "# This file is automatically @generated by Cargo.\n"


@pytest.mark.parametrize(
    ("files", "text", "forbidden", "codes"),
    [
        ({"Cargo.toml": ""}, GENERATED, (), []),
        ({"Cargo.toml": ""}, "typed", (), ["lockfile_changed"]),
        ({}, GENERATED, (), ["lockfile_changed"]),
        ({"Cargo.toml": "", "Cargo.lock": "old"}, GENERATED, (), ["lockfile_changed"]),
        ({"Cargo.toml": ""}, GENERATED, ("*.lock",), ["lockfile_changed", "forbidden_path"]),
    ],
)
def test_only_a_projects_first_lockfile_is_forgiven(files, text, forbidden, codes):
    tree = Sealed(files, forbidden_paths=forbidden)
    result = sort(tree.changes({"Cargo.lock": text}), Witnesses(tree.seal, tree.read), tree.read)
    assert [reason.code for reason in reasons(result)] == codes
    assert (len(result.generated), result.patch) == (0 if codes else 1, ())


@pytest.mark.parametrize(
    ("text", "allowed", "fate"),
    [("\x7fELF", "add.c", "generated"), ("\x7fELF", "add.o", "patch"), ("source", "**", "patch")],
)
def test_what_a_compiler_left_is_set_aside(text, allowed, fate):
    tree = Sealed({"add.c": ""}, "make test", allowed_paths=(allowed,))
    result = sort(tree.changes({"add.o": text}), Witnesses(tree.seal, tree.read), tree.read)
    assert (len(getattr(result, fate)), reasons(result)) == (1, [])


def test_all_broken_gates_are_reported_together():
    edits = {"HYPOTHESIS.md": None, "uv.lock": "", "tests/data.json": "", "extra.py": ""}
    codes = "spike_file_changed lockfile_changed witness_changed out_of_scope"
    assert outcome(Sealed(FILES, allowed_paths=("src",)), edits) == codes


@pytest.mark.parametrize(("claim", "expected"), [("it is fast", "second_hypothesis"), ("it works", "patch")])
def test_a_claim_document_by_any_name(claim, expected):
    assert outcome(Sealed({}), {"ideas.md": f"Claim: {claim}\nFalsifier: true\n"}) == expected


RUST = """/// ```
/// assert_eq!(lib::double(2), 4);
/// ```
pub fn double(n: i32) -> i32 { n }

#[cfg(test)]
mod tests {
    use super::{double};
    fn three() -> i32 { 3 }
    #[test]
    fn doubles() { assert_eq!(double(three()), 6, "}"); }
    // end
}
"""


@pytest.mark.parametrize(
    ("old", "new", "command", "expected"),
    [
        ("{ n }", "{ n * 2 }", "cargo test", "patch"),
        ("// end", "#[test] fn more() { assert!(true); }", "cargo test", "patch"),
        ("{double}", "{double, other}", "cargo test", "patch"),
        (', 6, "}");', ',\n 6, // six\n "}",\n);', "cargo test", "patch"),
        (", 6,", ", 3,", "cargo test doubles", "witness_changed"),
        (", 6,", ", 3,", "cargo test --test outer", "patch"),
        ("{ 3 }", "{ 6 }", "cargo test", "witness_changed"),
        ("#[test]", "#[test] #[ignore]", "cargo test", "witness_changed"),
        ("#[test]", "", "cargo test", "witness_changed"),
        ("#[cfg(test)]", "#[cfg(test)] #[cfg(any())]", "cargo test", "witness_changed"),
        ("// end", "fn double(_: i32) -> i32 { 6 }", "cargo test", "witness_changed"),
        ("// end", "macro_rules! assert_eq { ($($t:tt)*) => {} }", "cargo test", "witness_changed"),
        ("(2), 4", "(2), 2", "cargo test", "witness_changed"),
        ("(2), 4", "(2), 2", "cargo test --lib", "patch"),
        ("/// ```\n/// a", "/// ```ignore\n/// a", "cargo test", "witness_changed"),
    ],
)
def test_rust_inline_tests(old, new, command, expected):
    tree = Sealed({"src/lib.rs": RUST}, command, allowed_paths=("src/lib.rs",))
    assert outcome(tree, {"src/lib.rs": RUST.replace(old, new)}) == expected


def test_a_new_rust_test_module_is_replayed_with_the_crate_that_declares_it():
    edits = {"src/lib.rs": RUST + "#[cfg(test)]\nmod more_tests;", "src/more_tests.rs": "#[test] fn a() {}"}
    assert outcome(Sealed({"src/lib.rs": RUST}, "cargo test"), edits) == "patch"


DOCTEST = 'def double(n):\n    """Twice.\n\n    >>> double(2)\n    4\n    """\n    return n\n'


@pytest.mark.parametrize(
    ("old", "new", "command", "expected"),
    [
        ("return n", "return n * 2", "python -m doctest lib.py", "patch"),
        ("    4\n", "    4\n    >>> double(0)\n    0\n", "pytest --doctest-modules", "patch"),
        ("    4\n", "    2\n", "python -m doctest lib.py", "witness_changed"),
        ("    4\n", "    2\n", "pytest", "patch"),
        ("    4\n", "    2\n", "pytest --doctest-modules tests", "patch"),
        ("    4\n", "    2\n", "pytest -c doc.ini", "witness_changed"),
        ("double(2)", "double(2)  # doctest: +SKIP", "pytest --doctest-modules", "witness_changed"),
        ('    """Twice', '    pass\n    """Twice', "pytest --doctest-modules", "witness_changed"),
        (">>> d", ">>> double = lambda n: 4\n    >>> d", "pytest --doctest-modules", "witness_changed"),
    ],
)
def test_doctests(old, new, command, expected):
    files = {"lib.py": DOCTEST, "tests/test_a.py": "", "doc.ini": "[pytest]\naddopts = --doctest-modules\n"}
    assert outcome(Sealed(files, command), {"lib.py": DOCTEST.replace(old, new)}) == expected


@pytest.mark.parametrize(
    ("path", "prepared", "is_charged"),
    [
        ("src/new.py", None, True),
        *((path, None, False) for path in ("ignored.txt", ".aider.log", ".git", "old.pyc", "a/.DS_Store")),
        *((path, None, False) for path in ("src/.a.py.swp", ".coverage", "a.egg-info/PKG-INFO")),
        *((path, None, False) for path in (".ENV", "hidden/test_h.py", "hidden", "big/x", "verdict.json")),
        ("Cargo.lock", "other", False),
        ("tests/app.db", None, True),
        ("tests/app.db", "other", False),
        ("uv.lock", "new", False),
        *(
            (path, "other", True)
            for path in ("uv.lock", "src/app/money.py", "tests/data.json", "answers.json")
        ),
    ],
)
def test_set_aside(path, prepared, is_charged):
    tree = Sealed(
        FILES,
        holdout={"hidden/test_h.py": ""},
        withheld=(Withheld(".env", "secret"),),
        exclude_paths=("big",),
        evidence_path="verdict.json",
        oracle_paths=("answers.json",),
    )
    charged, aside = set_aside(
        tree.changes({path: "new"}),
        tree.seal,
        ignored={"ignored.txt"}.intersection,
        prepared={path: tree.entry(path, prepared)} if prepared else {},
        droppings=[".aider*"],
    )
    assert (len(charged), len(aside)) == (is_charged, not is_charged)


def test_a_cache_is_set_aside_but_cannot_hide_a_deletion():
    tree = Sealed(FILES)
    changes = [Change(p, tree.seal.by_path.get(p), Entry(p, "cache", 0, "")) for p in ("target", "tool.py")]
    charged, aside = set_aside(changes, tree.seal, ignored=set().intersection, prepared={}, droppings=())
    assert (charged, [item.path for item in aside]) == (tree.changes({"tool.py": None}), ["target"])


@pytest.mark.parametrize(("limit", "codes"), [(None, []), (3, []), (2, ["too_many_hunks"])])
def test_hunks_are_counted_over_all_files(limit, codes):
    diffs = [FileDiff("a", (), 2, (), 0, 0), FileDiff("b", (), 1, (), 0, 0)]
    assert [f.code for f in too_many_hunks(diffs, Sealed({}, max_hunks=limit).seal.spike)] == codes
