import struct
import tracemalloc
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from remote_spike.host.frames import Decoder, Frame, FrameError, encode

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
heads = st.dictionaries(st.text(max_size=5), st.text() | st.integers(), max_size=3).map(
    lambda d: {**d, "op": "x"}
)
bodies = st.tuples(st.binary(max_size=40), st.sampled_from([1, 500])).map(lambda pair: pair[0] * pair[1])
frames = st.builds(Frame, st.integers(0, 2**32 - 1), heads, bodies)


def decode(pieces, limit=2**20):
    decoder, found = Decoder(limit), []
    for piece in pieces:
        decoder.feed(piece)
        found += iter(decoder.next, None)
    return found


@seeded
@given(st.lists(frames, max_size=4), st.integers(1, 300))
def test_frames_come_out_as_they_went_in_however_the_bytes_are_cut(sent, size):
    data = b"".join(encode(*frame) for frame in sent)
    assert decode(data[at : at + size] for at in range(0, len(data), size)) == sent


@seeded
@given(frames, st.data())
def test_damage_gives_a_frame_error_or_frames_within_the_limit(frame, data):
    damaged = bytearray(encode(*frame))
    for at in data.draw(st.lists(st.integers(0, len(damaged) - 1), min_size=1, max_size=4)):
        damaged[at] = data.draw(st.integers(0, 255))
    try:
        found = decode([bytes(damaged)], limit=30_000)
    except FrameError:
        return
    assert all(len(each.body) <= 30_000 and isinstance(each.head["op"], str) for each in found)


def raw(head, body=b"", version=1, flags=0, claimed=None):
    return struct.pack("!BBIII", version, flags, 1, len(head), claimed or len(body)) + head + body


@pytest.mark.parametrize(
    "data",
    [
        raw(b'{"op":"x"}', version=2),
        raw(b'{"op":"x"}', claimed=2**32 - 1),
        raw(b'{"op":"x"}', zlib.compress(bytes(2**27)), flags=1),
        raw(b"[" * 100_000),
        raw(b"{}"),
    ],
    ids=["version", "oversized", "over-compressed", "nested", "no operation"],
)
def test_a_bad_frame_is_refused_within_bounded_memory(data):
    tracemalloc.start()
    with pytest.raises(FrameError):
        decode([data])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**23
