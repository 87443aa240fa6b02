import pytest

from remote_spike.formats import spike_file
from remote_spike.model.errors import SpikeError

READ = {
    ("time", 2): "2x faster|2\u00d7 Faster.|2 x faster|twice as fast|2x|x2|two times faster|2-fold speed-up|"
    "at least 2x faster|>= 2.0x speedup|half the time|50% less time|100% faster|`2x faster`|2x faster # hm|"
    "cut the time in half|2x faster or better|**2X FASTER**|double the speed|"
    "2x faster (wall time)|~2x faster than before",
    ("time", 1.3): "30% faster|30 % quicker|30 percent faster|1.3x faster|1,3x faster|1.3 times as fast",
    ("time", 1.25): "20% less time|reduce wall time by 20%|20% lower latency",
    ("memory", 2): "2x less memory|half the memory|50% less RAM|halve peak memory|uses 2 times less memory",
    ("memory", 4): "75% less peak memory|cut memory usage by 75%|4x lower RSS",
}
REFUSED = (
    "faster|2|30%|2x slower|2x more memory|2x memory|50% of the time|0.5x faster|1x faster|-20% faster|"
    "100% less memory|1,000x faster|2-3x faster|2x faster and 2x less memory|under 200 ms|2x smaller|"
    "30% less|2x less fast|not 2x faster|at most 2x faster|1.2.3x faster|2x faster memory|inf x faster|"
    "30% as fast|150% speed|half as fast"
)


def spike(text):
    return spike_file.parse(f"claim: It is faster.\n{text}\n".encode(), "spike.md", "id").spike


@pytest.mark.parametrize(("goal", "texts"), READ.items())
def test_a_goal_is_read_as_people_type_it(goal, texts):
    goals = {text: spike(f"measure_cmd: b\nmeasure_goal: {text}").measure_goal for text in texts.split("|")}
    assert {text: each for text, each in goals.items() if (each.kind, each.ratio) != goal} == {}


@pytest.mark.parametrize("text", REFUSED.split("|"))
def test_a_doubtful_goal_is_refused_with_its_line_and_examples(text):
    with pytest.raises(SpikeError, match="line 3: measure_goal") as refusal:
        spike(f"measure_cmd: b\nmeasure_goal: {text}")
    assert "`2x less memory`" in refusal.value.remedy


@pytest.mark.parametrize(("text", "said"), [
    ("measure_cmd: b", "measure_cmd needs measure_goal"),
    ("falsify_cmd: t\nmeasure_goal: 2x", "measure_goal needs measure_cmd"),
    ("falsify_cmd: t\nmeasure_budget: soon", "not a length of time"),
    ("bench_cmd: b\nmeasure_goal: 2x", "'bench_cmd' is not a key"),
    ("measure_cmd: b\nmeasure_gaol: 2x", "'measure_gaol' is not a key"),
])  # fmt: skip
def test_half_a_measured_claim_is_refused(text, said):
    with pytest.raises(SpikeError, match=said):
        spike(text)


def test_the_falsifier_is_optional_and_prose_about_measuring_stays_prose():
    prose = "Measure: it is slow today.\nMeasured: 4s\nGoal: make it quick.\n\n## Measurement\n\n"
    alone = spike(f"{prose}measure_cmd: b\nmeasure_goal: 2x\nmeasure_budget: 30s")
    assert (alone.has_falsifier, alone.test_commands, alone.measure_budget) == (False, ("b",), 30)
    both = spike("falsify_cmd: t\nmeasure_cmd: b\nmeasure_goal: 2x")
    assert (both.has_falsifier, both.test_commands, both.measure_budget) == (True, ("t", "b"), 120)


def test_front_matter_with_only_a_benchmark_is_the_block_that_is_read():
    text = b"---\nclaim: Quick.\nmeasure_cmd: b\nmeasure_goal: 2x\n---\nbudget: all that it takes\n"
    assert spike_file.parse(text, "spike.md", "id").spike.measure_cmd == "b"
