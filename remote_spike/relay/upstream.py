"""One model request: read it from the host's untrusted bytes, and put it to the upstream with the key."""

from __future__ import annotations

import contextlib
import json
import re
import ssl
import urllib.request
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from http.client import HTTPResponse
from itertools import chain
from urllib.parse import urlsplit

import truststore

from remote_spike.host.logs import Redactor
from remote_spike.portable.text import json_value
from remote_spike.relay.providers import Provider

# A model may think for minutes before its first byte.
_SILENCE_SECONDS = 900
_NEWER_MODELS = r"gpt-[5-9]|o\d"
_QUERY = re.compile(r"alt=sse|beta=true")
# Only these pass, so that the host can neither choose the credentials nor learn about the account.
_REQUEST_HEADERS = re.compile(
    r"accept|content-(?:type|encoding)|user-agent|openai-beta|originator|version|x-app|x-goog-api-client"
    r"|(?:session|thread|conversation|x-client-request)[_-]id"
    r"|(?:anthropic|x-claude-code|x-codex|x-openai|x-stainless)-[a-z-]+"
)
_REPLY_HEADERS = re.compile(
    r"content-type|retry-after(?:-ms)?|(?:x-)?request-id|x-should-retry"
    r"|openai-model|x-codex-turn-state|x-reasoning-included"
)
_HEADER_VALUE = re.compile(r"[ -~]{0,4096}")
_SHORTEST_KEY = 8  # a local server's placeholder, such as "none", is not worth mangling replies for


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: str
    headers: dict[str, str]
    body: bytes

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}"

    def with_newer_limit(self, models: str = "") -> Request | None:
        """With `max_completion_tokens` for `max_tokens`, if it has that and its model fits the pattern."""
        with contextlib.suppress(ValueError, RecursionError):
            match self.path.endswith("/chat/completions") and json.loads(self.body):
                case {"model": str(model), "max_tokens": limit, **rest} if re.match(models, model):
                    body = {"model": model, "max_completion_tokens": limit, **rest}
                    return replace(self, body=json.dumps(body).encode())
        return None


def parse(data: bytes) -> Request | None:
    line, _, body = data.partition(b"\n")
    match json_value(line):
        case {"method": str(method), "path": str(target), "headers": dict(headers)}:
            path, _, query = target.partition("?")
            query = "&".join(filter(_QUERY.fullmatch, query.split("&")))
            return Request(method, path, query, _passing(headers, _REQUEST_HEADERS), body)
    return None


def _passing(headers: dict[str, object], names: re.Pattern[str]) -> dict[str, str]:
    return {
        name.lower(): value
        for name, value in headers.items()
        if names.fullmatch(name.lower()) and isinstance(value, str) and _HEADER_VALUE.fullmatch(value)
    }


class Reply:
    """Raises OSError, HTTPException or zlib.error if the upstream fails. The key is taken out of it."""

    def __init__(self, request: Request, provider: Provider, upstream: str | None) -> None:
        url = provider.address(upstream, request.path) + (request.query and f"?{request.query}")
        key, headers = provider.key(upstream), request.headers | provider.credentials(upstream)

        def send(asked: Request) -> HTTPResponse:
            sent = urllib.request.Request(
                url, asked.body if asked.method == "POST" else None, headers, method=asked.method
            )
            response: HTTPResponse = _opener(url).open(sent, timeout=_SILENCE_SECONDS)
            return response

        # OpenAI's newer models refuse `max_tokens`. Others that do so say it, and are asked again.
        request = request.with_newer_limit(_NEWER_MODELS) or request
        self._response, self._start = send(request), b""
        if self._response.status == 400 and (newer := request.with_newer_limit()):
            self._start = self._response.read(2**16)
            if b"max_completion_tokens" in self._start:
                self._response.close()
                self._response, self._start = send(newer), b""
        self._redactor = Redactor({"key": key} if len(key) >= _SHORTEST_KEY else {})
        self.status = self._response.status

    def head(self) -> bytes:
        headers = _passing(dict(self._response.headers.items()), _REPLY_HEADERS)
        headers |= {"transfer-encoding": "chunked", "connection": "close"}
        lines = [f"HTTP/1.1 {self.status} Relayed", *(f"{name}: {value}" for name, value in headers.items())]
        return self._redactor.whole("\r\n".join([*lines, "", ""]).encode())

    def pieces(self) -> Iterator[bytes]:
        pieces: Iterator[bytes] = chain([self._start], iter(lambda: self._response.read1(2**16), b""))
        if self._response.headers.get("content-encoding") in ("gzip", "deflate"):  # though none was asked for
            pieces = map(zlib.decompressobj(zlib.MAX_WBITS | 32).decompress, pieces)
        yield from filter(None, self._redactor.stream(filter(None, pieces)))
        if self._response.length:
            raise ConnectionError("the reply was cut short")

    def close(self) -> None:
        self._response.close()


def _opener(url: str) -> urllib.request.OpenerDirector:
    """It has no handler for redirects, which would carry the key to another address."""
    opener = urllib.request.OpenerDirector()
    if urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1"):
        opener.add_handler(urllib.request.ProxyHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    # The system's own certificates: python.org's Python for macOS comes with none.
    opener.add_handler(urllib.request.HTTPSHandler(context=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)))
    return opener


def complaint(body: bytes) -> str:
    """The message in an error's body."""
    match json_value(body):
        case {"error": {"message": str(message)}} | {"error": str(message)} | {"message": str(message)}:
            return message
    return body.decode("utf-8", "replace")
