"""A link that is made again whenever the network drops it, for as long as the caller has patience."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import closing
from typing import Any, TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from remote_spike.host.frames import Frame
from remote_spike.job.awake import awake_for
from remote_spike.job.link import Link
from remote_spike.model.debug import log
from remote_spike.model.errors import LinkDown, SpikeError, interruption
from remote_spike.model.route import Route
from remote_spike.model.watch import Watcher
from remote_spike.portable.clock import steady
from remote_spike.store.home import Home
from remote_spike.transport.dial import Dialer

T = TypeVar("T")

_DEFAULT_ROOT = "~/.remote-spike"
# A host that has never answered is more likely mistyped or switched off than about to come back.
_FIRST_CONTACT_SECONDS = 1.0
_TIDYING_SECONDS = 3.0


def root_of(home: Home, route: Route) -> str:
    return route.remote_root or (str(home.local_root) if route.is_local else _DEFAULT_ROOT)


class Connection:
    """It gives up after trying for `patience` seconds while awake, but not while `persist()` holds."""

    def __init__(
        self,
        home: Home,
        dialer: Dialer,
        job: str,
        watcher: Watcher,
        withheld: Collection[str] = (),
    ) -> None:
        """`withheld` are variables of home's that the host must not inherit."""
        if ":" in ((route := dialer.route).remote_root or ""):
            detail = "--remote-root holds a colon, so its folders could not go on PATH."
            raise SpikeError("usage", detail, "Name a directory on the host that has none.")
        self.dialer = dialer
        self._watcher = watcher
        self._withheld = withheld
        self._opening = {
            "op": "open",
            "root": root_of(home, route),
            "job": job,
            "owner": home.owner,
            "login": not route.is_local,
            "compress": not route.is_local,
        }
        self._link: Link | None = None
        self._down_since: float | None = None
        self.patience = 120.0
        self.persist: Callable[[], bool] = lambda: False
        self.interrupted: Callable[[], bool] = lambda: False
        self.reached = False
        self.failure: SpikeError | None = None  # the last that came of an exchange with the host
        self.hello: dict[str, Any] = {}

    @property
    def names(self) -> set[str]:
        """Two ways to know the host again once it has answered: as it was dialled, and as it calls itself."""
        route, root = self.dialer.route, str(self.hello.get("folder")).rpartition("/")[0]
        return {
            f"{route.target.rpartition('@')[2]} {route.port}",
            f"{self.hello.get('machine')} {root}"[:500],
        }

    @property
    def account(self) -> str:
        """Who we are on which machine, by whatever name or address it was dialled."""
        if not self.hello:
            self.attempt(self.receive)
        return "{uid}@{machine} {machine_id}".format_map(defaultdict(str, self.hello))[:500]

    def attempt(self, action: Callable[[Link], T]) -> T:
        """Do `action`, which must be safe to repeat, on a link that works."""
        retrying = Retrying(
            retry=retry_if_exception_type(LinkDown),
            wait=wait_exponential(multiplier=0.25, max=4),
            stop=self._out_of_patience,
            after=lambda state: log.info("link down: %s", state.outcome and state.outcome.exception()),
            reraise=True,
        )
        try:
            return retrying(lambda: self._once(action))
        except SpikeError as error:
            self.failure = error
            raise

    def receive(self, link: Link) -> Frame:
        self._check_wanted()
        frame = link.receive()
        self.hello = link.hello
        # A greeting alone is no recovery: the link may fall at the same request every time.
        if frame.head["op"] != "hello" and self._down_since is not None:
            self._down_since = None
            self._watcher.end("reconnect")
        return frame

    def wind_down(self) -> None:
        """From here on only tidying is left, which is worth a short try even after an interruption."""
        self.patience = _TIDYING_SECONDS
        self.persist = self.interrupted = lambda: False

    def close(self) -> None:
        if self._link:
            self._link.close()
            self._link = None

    def _check_wanted(self) -> None:
        if self.interrupted():
            raise interruption()

    def _once(self, action: Callable[[Link], T]) -> T:
        self._check_wanted()
        link = self._link = self._link or Link(self.dialer, self._opening, self._withheld)
        self.reached = True
        try:
            return action(link)
        except LinkDown:
            with closing(self):
                link.check_started()
            raise
        except BaseException:
            self.close()  # the rest of an abandoned exchange must not meet the next one
            raise

    def _out_of_patience(self, _: RetryCallState) -> bool:
        first = self._down_since is None
        self._down_since = self._down_since or steady()
        # After sleep the network needs time to come back, so the count starts again.
        tried_for = min(steady() - self._down_since, awake_for())
        if first and self.reached:
            self._watcher.begin("reconnect")
        if not self.reached:
            return tried_for >= _FIRST_CONTACT_SECONDS
        return tried_for >= self.patience and not self.persist()
