from hypothesis import given, settings
from hypothesis import strategies as st

from remote_spike.host.agent.events import LONGEST_LINE, Lines


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.text("a\n", min_size=1).map(str.encode)))
def test_lines_are_the_same_wherever_the_pieces_are_cut(pieces):
    lines = Lines()
    assert [line for piece in [*pieces, b""] for line in lines.feed(piece)] == b"".join(pieces).splitlines()


def test_an_endless_line_is_passed_on_in_parts():
    lines, piece = Lines(), bytes(2**16)
    parts = [len(line) for _ in range(3 * LONGEST_LINE // len(piece)) for line in lines.feed(piece)]
    assert parts == [LONGEST_LINE + len(piece)] * 2
