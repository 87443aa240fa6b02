"""A scripted model on loopback that speaks Anthropic's, OpenAI's and Gemini's protocols. It is no model.

A script takes a `Call` and returns a `Say`, a `Shell` or a `Fail`.
"""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 100, 20
_SHELL_TOOLS = ("Bash", "bash", "exec_command", "shell_command", "shell", "run_shell_command")


@dataclass
class Say:
    text: str


@dataclass
class Shell:
    """Ask the agent to run a command."""

    command: str
    text: str = ""
    more: dict | None = None  # further arguments of the tool


@dataclass
class Fail:
    status: int
    message: str
    headers: dict | None = None
    more: dict | None = None  # further fields of the error


@dataclass
class Call:
    method: str
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        """Every string in the conversation, for a script to search."""
        return "\n".join(_strings([self.body.get(key) for key in ("messages", "input", "contents")]))

    @property
    def tool(self):
        """The name of the agent's shell tool, if it offers one in this call."""
        offered = set(_strings([self.body.get("tools"), self.body.get("input")]))
        return next((name for name in _SHELL_TOOLS if name in offered), None)

    @property
    def turn(self):
        """How many commands the agent has run so far."""
        dump = json.dumps(self.body)
        signs = ('"type": "tool_result"', '"type": "function_call_output"', '"functionResponse"')
        return sum(dump.count(sign) for sign in (*signs, '"role": "tool"'))


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


class ModelServer(ThreadingHTTPServer):
    """With a `key`, any other key gets a 401 that repeats it. `between` is called inside each stream."""

    daemon_threads = True

    def __init__(self, script=lambda _: Say("Done."), key=None, metered=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.key, self.metered = script, key, metered
        self.between = lambda: None
        self.calls, self.headers = [], {}  # every stream gets these headers
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        call = Call(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        self.server.calls.append(call)
        keys = [call.headers.get(name) for name in ("x-api-key", "authorization", "x-goog-api-key")]
        key = next(filter(None, keys), "").removeprefix("Bearer ")
        if self.server.key not in (None, key):
            self._fail(Fail(401, f"Incorrect API key provided: {key}"))
        elif self.command == "CONNECT":  # as a proxy, it only takes note
            self._fail(Fail(403, "No way out."))
        elif self.command == "GET" or "ount" in self.path.rpartition("/")[2]:
            self._json(200, {"data": [], "models": [], "input_tokens": 1, "totalTokens": 1})
        elif isinstance(move := self.server.script(call), Fail):
            self._fail(move)
        else:
            self._answer(call, move)

    do_GET = do_CONNECT = do_POST

    def _answer(self, call, move):
        dialects = {"/messages": _anthropic, "/responses": _responses, "/chat/": _chat, "/models/": _gemini}
        dialect = next(function for sign, function in dialects.items() if sign in call.path)
        whole, events = dialect(call, move)
        if not self.server.metered:
            whole.pop("usage", None)
        if not (call.body.get("stream") or "alt=sse" in call.path):
            self._json(200, whole)
            return
        self.send_response(200)
        for name, text in {"content-type": "text/event-stream", **self.server.headers}.items():
            self.send_header(name, text)
        self.end_headers()
        for number, event in enumerate(events):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
            if not number:
                self.server.between()
        if dialect is _chat:
            self.wfile.write(b"data: [DONE]\n\n")

    def _fail(self, move):
        kind = "authentication_error" if move.status == 401 else "api_error"
        error = {"type": kind, "code": move.status, "message": move.message, **(move.more or {})}
        self._json(move.status, {"type": "error", "error": error}, move.headers)

    def _json(self, status, value, headers=None):
        data = json.dumps(value).encode()
        self.send_response(status)
        for name, text in {"content-type": "application/json", **(headers or {})}.items():
            self.send_header(name, text)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


def _arguments(call, move):
    if call.tool == "exec_command":
        return {"cmd": move.command}
    if call.tool == "shell":
        return {"command": ["sh", "-c", move.command]}
    return {"command": move.command, "description": "Run the scripted command", **(move.more or {})}


def _anthropic(call, move):
    if isinstance(move, Shell):
        block = {"type": "tool_use", "id": f"toolu_{call.turn}", "name": call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(_arguments(call, move))}
        full, stop = {**block, "input": _arguments(call, move)}, "tool_use"
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": move.text}
        full, stop = {**block, "text": move.text}, "end_turn"
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    message = {
        "id": f"msg_{call.turn}",
        "type": "message",
        "role": "assistant",
        "model": call.body.get("model"),
    }
    return {**message, "content": [full], "stop_reason": stop, "usage": usage}, [
        {
            "type": "message_start",
            "message": {**message, "content": [], "usage": {**usage, "output_tokens": 1}},
        },
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]


def _responses(call, move):
    if isinstance(move, Shell):
        arguments = json.dumps(_arguments(call, move))
        item = {
            "type": "function_call",
            "call_id": f"c{call.turn}",
            "name": call.tool,
            "arguments": arguments,
        }
    else:
        content = [{"type": "output_text", "text": move.text, "annotations": []}]
        item = {"type": "message", "id": "m", "role": "assistant", "content": content}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = sum(usage.values())
    whole = {"id": "r", "object": "response", "status": "completed", "output": [item], "usage": usage}
    return whole, [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]


def _chat(call, move):
    message, stop = {"role": "assistant", "content": move.text}, "stop"
    if isinstance(move, Shell):
        function = {"name": call.tool, "arguments": json.dumps(_arguments(call, move))}
        message["tool_calls"] = [
            {"index": 0, "id": f"c{call.turn}", "type": "function", "function": function}
        ]
        stop = "tool_calls"
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = sum(usage.values())
    base = {"id": "c", "created": 1, "model": call.body.get("model"), "object": "chat.completion.chunk"}
    choices = [{"index": 0, "message": message, "finish_reason": stop}]
    return {**base, "object": "chat.completion", "choices": choices, "usage": usage}, [
        {**base, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**base, "choices": [{"index": 0, "delta": {}, "finish_reason": stop}], "usage": usage},
    ]


def _gemini(call, move):
    part = {"text": move.text}
    if isinstance(move, Shell):
        part = {"functionCall": {"name": call.tool, "args": _arguments(call, move)}}
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    usage["totalTokenCount"] = sum(usage.values())
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}
    whole = {"candidates": [candidate], "usageMetadata": usage}
    return whole, [whole]
