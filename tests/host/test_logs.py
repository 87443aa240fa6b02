import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from remote_spike.host.logs import CappedLog, Redactor

seeded = settings(derandomize=True, deadline=None, database=None)


@seeded
@given(pieces=st.lists(st.binary(max_size=30), max_size=8), half=st.integers(1, 20))
def test_a_capped_log_keeps_the_head_and_the_tail(tmp_path_factory, pieces, half):
    path, whole = tmp_path_factory.mktemp("log") / "log", b"".join(pieces)
    log = CappedLog(str(path), 2 * half)
    for piece in pieces:
        log.write(piece)
    log.close()
    gap = f"\n[{len(whole) - 2 * half} bytes left out]\n".encode()
    assert path.read_bytes() == (whole if len(whole) <= 2 * half else whole[:half] + gap + whole[-half:])


@seeded
@given(st.lists(st.sampled_from([b"sk-", b"12", b"s", b"sk-12", b" ", b"k-1", b"2"])))
def test_a_secret_is_replaced_wherever_the_reads_fall(pieces):
    assert b"".join(Redactor({"KEY": "sk-12"}).stream(pieces)) == b"".join(pieces).replace(b"sk-12", b"[KEY]")


def test_a_secret_that_starts_with_another_is_replaced_whole():
    redactor = Redactor({"SHORT": "sk-12", "LONG": "sk-12345"})
    assert b"".join(redactor.stream([b"a sk-12", b"345 sk-12", b" b"])) == b"a [LONG] [SHORT] b"


@pytest.mark.parametrize("only_ascii", [True, False])
def test_a_secret_is_replaced_in_a_line_of_json(only_ascii):
    secret = 'pä"ss\\word\nline two'
    line = json.dumps({"text": f"is {secret}."}, ensure_ascii=only_ascii).encode()
    assert json.loads(Redactor({"KEY": secret}).whole(line)) == {"text": "is [KEY]."}
