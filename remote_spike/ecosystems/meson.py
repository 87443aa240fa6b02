"""Meson."""

from __future__ import annotations

import shlex

from remote_spike.ecosystems.base import Ecosystem, Runtime, tested_by
from remote_spike.ecosystems.conda import Package
from remote_spike.ecosystems.proposal import C_COMPILER, Checkout, Proposal, Tool
from remote_spike.portable.names import Names


def _propose(checkout: Checkout) -> Proposal:
    if "meson.build" not in checkout.sent or not checkout.starts("meson", "ninja"):
        return Proposal()
    folders = [call.folder for call in checkout.calls if call.runs("meson", "ninja")]
    is_set_up = any("setup" in call.starting_at("meson") for call in checkout.calls)
    tools = [Tool("meson --version", "meson"), Tool("ninja --version", "ninja"), C_COMPILER]
    return Proposal(
        tools=tools, build=[] if is_set_up else [shlex.join(["meson", "setup", folders[0] or "."])]
    )


MESON = Ecosystem(
    "meson",
    names=Names(
        configuration=(r"meson\.(?:build|options)", r"meson_options\.txt", r"subprojects/[^/]+\.wrap")
    ),
    builds={"meson.build": "meson setup build && meson compile -C build"},
    runtime=Runtime(conda=(Package("meson"), Package("ninja"))),
    own_tests=tested_by(2, {r"meson\.build": "meson setup build && meson test -C build"}),
    tools="meson|ninja",
    propose=_propose,
)
