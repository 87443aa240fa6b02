"""Home's end of the relay: it alone holds the key, decides what is forwarded, and counts the cost."""

from __future__ import annotations

import contextlib
import os
import re
import threading
import time
import zlib
from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path

from remote_spike.host.agent.rate_limits import NEVER_LIFTS
from remote_spike.host.frames import Frame
from remote_spike.host.tunnel import LARGEST_REQUEST, error_reply
from remote_spike.job.awake import StayingAwake
from remote_spike.job.link import Link
from remote_spike.job.stage import StageHooks
from remote_spike.model.debug import swallow
from remote_spike.model.errors import BadEvidence, NotCollected, SpikeError
from remote_spike.model.run import AgentChoice
from remote_spike.portable.files import CHUNK_BYTES
from remote_spike.portable.text import plain_output
from remote_spike.relay import upstream
from remote_spike.relay.metering import LEDGER, Ledger, Meter
from remote_spike.relay.providers import Provider

_ID = re.compile(r"[0-9a-f]{16}")
_MOST_OPEN = 256
_MOST_HELD_BYTES = 4 * LARGEST_REQUEST
# How long a model that has never answered may go on failing: when it says it is busy, and otherwise.
_BUSY_SECONDS, _FAILING_SECONDS = 60.0, 10.0
_FEWEST_FAILURES = 3


class _Exchange:
    """One request and its reply, which is kept until the agent has it, so that a new link can carry on."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._reply = bytearray()
        self._lock = threading.Lock()
        self._link: Link | None = None
        self._sent = 0
        self._done = False
        self.request = bytearray()
        self.started = self.abandoned = False

    def resume(self, link: Link, offset: int) -> None:
        with self._lock:
            self._link, self._sent = link, offset
        self.write(b"")

    def write(self, data: bytes, last: bool = False) -> None:
        with self._lock:
            self._reply += data
            self._done |= last
            link, self._link = self._link, None
            with swallow(SpikeError, OSError):  # the next link asks again for what is missing
                head = {"op": "tunnel", "id": self._name}
                while link and (piece := bytes(self._reply[self._sent : self._sent + CHUNK_BYTES])):
                    link.send(0, {**head, "do": "reply", "offset": self._sent}, piece)
                    self._sent += len(piece)
                if link and self._done:
                    link.send(0, {**head, "do": "done"})
                self._link = link


class Relay(StageHooks):
    """Of several `providers`, the first that is asked to generate is the only one served from then on.

    A relay that `joins` work already under way may be in a shell that lacks the key which the first one had.
    """

    def __init__(
        self, choice: AgentChoice, providers: Sequence[Provider], logs: Path, joins: bool = False
    ) -> None:
        self._joins = joins
        self._lacking: str | None = None
        self._choice = choice
        self._providers = providers
        self._ledger = Ledger(logs / LEDGER)
        self._name = os.urandom(8).hex()
        self._open: dict[str, _Exchange] = {}
        self._meters: set[Meter] = set()  # of the answers that are under way
        self._lock = threading.RLock()
        self._link: Link | None = None
        self._failures: list[float] = []
        self._awake = StayingAwake()  # asleep, home answers nothing, and the clock runs on

    def connected(self, link: Link) -> None:
        self._link = link
        self._open = {name: exchange for name, exchange in self._open.items() if exchange.started}
        link.send(0, {"op": "tunnel", "do": "listen", "home": self._name, "open": list(self._open)})

    def take(self, frame: Frame) -> None:
        match frame.head:
            case {"do": "gone", "id": str(name)}:
                if exchange := self._open.pop(name, None):
                    exchange.abandoned = True
            case {"do": "piece", "id": str(name)}:
                self._exchange(name).request += frame.body
            case {"do": "request", "id": str(name), "have": int(have)} if have >= 0:
                exchange = self._exchange(name)
                fresh, exchange.started = not exchange.started, True
                arguments = (exchange, self._link, have, fresh)
                threading.Thread(target=self._serve, args=arguments, daemon=True).start()
            case _:
                raise BadEvidence("The host sent the relay something malformed.")

    def should_stop(self) -> bool:
        if self._lacking:
            detail = f"The model's server wants a key, and {self._lacking} is not set here."
            raise NotCollected("no_key", detail, "Export it, and attach again.")
        return self._is_halted()

    def close(self) -> None:
        self._awake.close()
        with self._lock:
            for exchange in self._open.values():
                exchange.abandoned = True
            for meter in list(self._meters):
                self._settle(meter)

    def _exchange(self, name: str) -> _Exchange:
        held = sum(len(exchange.request) for exchange in self._open.values())
        if not _ID.fullmatch(name) or len(self._open) > _MOST_OPEN or held > _MOST_HELD_BYTES:
            raise BadEvidence("The host sent the relay more than it takes at once.")
        return self._open.setdefault(name, _Exchange(name))

    def _serve(self, exchange: _Exchange, link: Link, have: int, fresh: bool) -> None:
        exchange.resume(link, have)
        if not fresh:
            return
        try:
            # Half an answer came from a controller that has gone. Cutting it short makes the agent ask again.
            if not have:
                self._answer(exchange, upstream.parse(bytes(exchange.request)))
        finally:
            exchange.write(b"", last=not exchange.abandoned)

    def _answer(self, exchange: _Exchange, request: upstream.Request | None) -> None:
        provider = request and self._provider_for(request)
        if not request or not provider:
            exchange.write(error_reply(403, "Only the provider's model routes are forwarded."))
            return
        if self._is_halted(wanted=1):
            exchange.write(error_reply(403, "This run has been stopped, or has used its tokens."))
            return
        generating = provider.generates(request.route)
        try:
            reply = upstream.Reply(request, provider, self._choice.upstream)
        except (OSError, HTTPException, ValueError) as error:
            why = "the key is malformed" if type(error) is ValueError else getattr(error, "reason", error)
            detail = f"Home cannot reach {provider.base(self._choice.upstream)}: {why}"
            if generating:
                self._note_failure(detail, _FAILING_SECONDS)
            exchange.write(error_reply(502, detail))
            return
        with contextlib.closing(reply), swallow(OSError, HTTPException, zlib.error):
            if self._joins and not provider.key(self._choice.upstream) and reply.status in (401, 403):
                # Left unanswered, the request goes to the next controller, which may have the key.
                self._lacking, exchange.abandoned = provider.key_variable(self._choice.upstream), True
            else:
                self._stream(exchange, reply, generating)

    def _provider_for(self, request: upstream.Request) -> Provider | None:
        with self._lock:
            chosen = [each for each in self._providers if self._ledger.provider in (None, each.name)]
            serving = [each for each in chosen if each.serves(request.route)]
            # Two providers share the route that lists models, and only Anthropic's clients send this header.
            serving.sort(
                key=lambda each: (each.name == "anthropic") != ("anthropic-version" in request.headers)
            )
            if serving and serving[0].generates(request.route) and not self._ledger.provider:
                self._ledger.add("provider", name=serving[0].name)
            return serving[0] if serving else None

    def _stream(self, exchange: _Exchange, reply: upstream.Reply, generating: bool) -> None:
        meter, error = Meter(len(exchange.request)), b""
        if generating and reply.status == 200:
            with self._lock:
                self._meters.add(meter)
        try:
            exchange.write(reply.head())
            for piece in reply.pieces():
                meter.feed(piece)
                error = (error + piece)[:4096]
                exchange.write(b"%x\r\n%b\r\n" % (len(piece), piece))
                if exchange.abandoned:
                    return
        finally:
            self._settle(meter)
            if generating and reply.status != 200:
                detail = f"The model's server answered {reply.status}: {upstream.complaint(error)}"
                self._note_failure(detail, _grace(reply.status, error))
        exchange.write(b"0\r\n\r\n")

    def _settle(self, meter: Meter) -> None:
        with self._lock:
            if meter in self._meters:
                self._meters.remove(meter)
                meter.feed(b"")
                self._ledger.add("answer", **meter.entry())
                self._check_limit()

    def _note_failure(self, detail: str, grace: float) -> None:
        detail = " ".join(plain_output(detail).split())[:500]
        with self._lock:
            self._ledger.add("failure", detail=detail)
            self._failures.append(time.monotonic())
            lasted = self._failures[-1] - self._failures[0]
            persistent = len(self._failures) >= _FEWEST_FAILURES and lasted > grace
            if (persistent or not grace) and not self._ledger.answered and not self._meters:
                self._halt("agent_unavailable", detail)

    def _is_halted(self, wanted: int = 0) -> bool:
        with self._lock:
            self._ledger.refresh()
            self._check_limit(wanted)
            return self._ledger.halt is not None

    def _check_limit(self, wanted: int = 0) -> None:
        limit = self._choice.max_tokens
        total = self._ledger.total + sum(meter.total for meter in self._meters)
        if limit is not None and total + wanted > limit:
            about = "about " if self._ledger.estimated else ""
            self._halt("token_limit", f"It used {about}{total:,} tokens, and --max-tokens is {limit:,}.")

    def _halt(self, code: str, detail: str) -> None:
        if not self._ledger.halt:
            self._ledger.add("halt", code=code, detail=detail)


def _grace(status: int, body: bytes) -> float:
    """Seconds for which a model may go on failing like this: none, if waiting cannot help."""
    if (
        status in (401, 402)
        or b"API_KEY_INVALID" in body
        or NEVER_LIFTS.search(body.decode(errors="replace"))
    ):
        return 0
    return _BUSY_SECONDS if status == 429 or status >= 500 else _FAILING_SECONDS
