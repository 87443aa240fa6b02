"""What a command knows that a fresh place needs, and that no stored rule may hold."""

from __future__ import annotations

from dataclasses import dataclass, replace

from remote_spike.model.errors import SpikeError
from remote_spike.model.route import Route
from remote_spike.transport.stream import Ask
from remote_spike.transport.target import parse_target


@dataclass(frozen=True)
class Reach:
    agent: Route | None = None  # the way to the agent's host
    account: str = ""  # in which the agent works: see `Connection.account`
    ask: Ask | None = None
    patience: float = 120.0
    # Given by --setup-env after a patch could be read. Only with some does set-up get secrets for that tree.
    released: tuple[str, ...] = ()

    def route_to(self, target: str) -> Route:
        """With the agent's -F, -i and --transport, and its -p if that is for the same machine."""
        route, near = Route(target), self.agent
        if route.is_local or not near:
            return route
        own = parse_target(route)
        is_same = not near.is_local and not own.port and parse_target(near).host == own.host
        return replace(near, target=target, port=near.port if is_same else None, remote_root=None)

    def check_apart(self, route: Route, account: str) -> bool:
        """Refuse a replay host that is the agent's own `account`. Returns whether it shares its machine."""
        if route.is_local or not self.agent:
            return False
        if account == self.account or route == replace(self.agent, remote_root=None):
            raise SpikeError(
                "same_host",
                f"{route.target} is the account in which the agent works, so it could forge a replay there.",
                "Give --replay-on another account or another host, or `local`.",
            )
        return account.partition("@")[2] == self.account.partition("@")[2]
