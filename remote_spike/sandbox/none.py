"""No confinement."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from remote_spike.sandbox.base import Launch, Layout, Sandbox
from remote_spike.sandbox.links import linked, linked_with_own_home
from remote_spike.sandbox.policy import policy_for


class NoSandbox(Sandbox):
    name = "none"

    @contextmanager
    def enter(self, layout: Layout) -> Iterator[Launch]:
        if layout.own_home:
            with linked_with_own_home(layout, policy_for(layout)) as (launch, _):
                yield launch
        else:
            with linked(layout) as launch:
                yield launch
