"""Reading what agents and model servers say, however it is cut or mangled."""

import json
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from remote_spike.formats import playbook
from remote_spike.host.agent.events import Reader
from remote_spike.host.frames import Frame
from remote_spike.model.data import bundled
from remote_spike.model.errors import BadEvidence
from remote_spike.model.run import AgentChoice
from remote_spike.relay import upstream
from remote_spike.relay.metering import Meter
from remote_spike.relay.providers import PROVIDERS
from remote_spike.relay.server import Relay

RULES = {
    path.stem: [asdict(rule) for rule in playbook.load(str(path)).output]
    for path in bundled("playbooks").glob("*.toml")
}
KEYS = st.sampled_from(["type", "message", "content", "usage", "input_tokens", "summary", "part", "line"])
WORDS = st.sampled_from(["result", "error", "assistant", "step_finish", "\ud800"])
VALUES = st.recursive(
    WORDS | st.none() | st.floats() | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


def read(name, *events):
    reader = Reader(RULES[name])
    for event in events:
        reader.read((event if isinstance(event, str) else json.dumps(event)).encode())
    return reader


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.dictionaries(KEYS, VALUES))
def test_any_json_gives_sane_amounts(event):
    for name in RULES:
        assert all(0 <= amount < 1e15 for amount in read(name, event).amounts.values())


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "opencode"])
def test_an_error_that_the_project_prints_is_not_the_agents(name):
    text = '{"type": "error"} unexpected status 401 litellm.AuthenticationError: no'
    outputs = [
        {"type": "user", "message": {"content": [{"type": "tool_result", "content": text}]}},
        {"type": "item.completed", "item": {"type": "command_execution", "aggregated_output": text}},
        {"type": "tool_result", "status": "error", "error": {"message": text}},
    ]
    assert not read(name, *outputs).failing


def test_a_reply_in_pieces_is_only_the_last_message():
    def says(text):
        return {"type": "message", "role": "assistant", "content": text}

    reader = read("gemini", says("First I look."), {"type": "tool_use"}, says("It is "), says("fixed."))
    assert reader.reply == "It is fixed."


def test_rounded_amounts_are_added_up():
    line = "Tokens: 2.5k sent, 1.2k cache hit, 30 received. Cost: $0.01 message, $0.02 session."
    assert read("aider", line, line).amounts == {"input_tokens": 5000, "output_tokens": 60, "cost_usd": 0.02}


@pytest.mark.parametrize(
    "reply",
    [
        'data: {"message": {"usage": {"input_tokens": 4, "cache_read_input_tokens": 6}}}\n\n'
        'data: {"usage": {"output_tokens": 1}}\n\ndata: {"usage": {"output_tokens": 3}}\n\n',
        'data: {"response": {"usage": {"input_tokens": 10, "output_tokens": 3}}}',
        '{\n"usage": {"prompt_tokens": 10, "input_tokens": 10, "completion_tokens": 3}}',
        '[{"usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 1, "thoughtsTokenCount": 2}}]',
        '{"usage": {"input_tokens": 2, "output_tokens": 1, "iterations": [null,'
        '{"type": "compaction", "input_tokens": 5, "cache_read_input_tokens": 3, "output_tokens": 2},'
        '{"type": "message", "input_tokens": 2, "output_tokens": 1}]}}',
    ],
)
def test_the_meter_reads_each_dialect_a_byte_at_a_time(reply):
    meter = Meter(0)
    for piece in [*(character.encode() for character in reply), b""]:
        meter.feed(piece)
    assert meter.entry() == {"input": 10, "output": 3}


@pytest.mark.parametrize(
    "path",
    ["/v1beta/models/../files:generateContent", "/v1beta/models/m:generateContent\n", "@other/v1/messages"],
)
def test_a_route_must_be_exact(path):
    assert not any(provider.serves(f"POST {path}") for provider in PROVIDERS.values())


def test_a_header_cannot_smuggle_another():
    head = {
        "method": "POST",
        "path": "/",
        "headers": {"accept": "a\r\nHost: b", "user-agent": "c", "x-app": 1},
    }
    assert upstream.parse(json.dumps(head).encode()).headers == {"user-agent": "c"}


@pytest.mark.parametrize(
    "head", [{"do": "piece", "id": "../x"}, {"do": "request", "id": "0" * 16, "have": -1}, {}]
)
def test_a_malformed_tunnel_frame_is_bad_evidence(tmp_path, head):
    with pytest.raises(BadEvidence):
        Relay(AgentChoice(), [], tmp_path).take(Frame(0, head, b""))
