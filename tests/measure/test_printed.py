import pytest

from remote_spike.portable.results.printed import first_difference, is_guarded

TIMED = ["sum 42\ntook 0.41s\n", "sum 42\ntook 0.43s\n"]
STAMPED = ["sum 42 at 10:31:07\n", "sum 42 at 10:31:09\n"]


@pytest.mark.parametrize(("sealed", "patched", "said"), [
    (["a\nb\n"], "a\nb\n", None),
    (["a\nb\n"], "a\nc\n", "Line 2 of its output differs.\nbefore: b\nafter:  c"),
    (["a\nb\n"], "a\n", "after:  (no such line)"),
    ([""], "extra\n", "before: (no such line)"),
    (["x" * 500 + "1"], "x" * 500 + "2", "xx2"),
    (["a\n"], "\x1b[2Ja\n", "\\x1b[2Ja"),
    (TIMED, "sum 42\ntook 12 ms\n", None),
    (TIMED, "sum 41\ntook 12 ms\n", "after:  sum 41"),
    (TIMED, "", "This line is gone: sum 42"),
    (["sum 42\nelapsed: 1\npeak 80 MB\n"], "sum 42\nelapsed: 0\npeak 9.5 MB\n", None),
    (STAMPED, "sum 42 at 10:32:00\n", None),
    (STAMPED, "sum 7 at 10:32:00\n", "after:  sum 7"),
    (["9%\n50%\nsum 42\n", "8%\n55%\nsum 42\n"], "sum 42\n", None),
    (["9%\nsum 42\n", "8%\n55%\nsum 42\n"], "sum 7\n", "This line is gone: sum 42"),
])  # fmt: skip
def test_only_steady_output_is_compared(sealed, patched, said):
    found = first_difference(sealed, patched)
    assert said in found if said else found is None


@pytest.mark.parametrize(("sealed", "guarded"), [
    (["sorted\n"], True),
    (TIMED, True),
    (["\n"], False),
    (["took 1s\n"], False),
    (["Running\n0.41\n", "Running\n0.43\n"], False),
    (STAMPED, False),
])  # fmt: skip
def test_output_guards_only_if_a_whole_line_of_it_could_be_a_result(sealed, guarded):
    assert is_guarded(sealed) == guarded
