"""Divide a new spike's keys between its own file and the defaults that its tree's spikes share."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from remote_spike.formats import named_spikes, spike_file
from remote_spike.model.limits import Limits
from remote_spike.model.spike import Spike
from remote_spike.portable.rules import SPIKE_DEFAULTS

_SHARED = ("max_minutes", "host_tools", "setup_cmd", "build_cmd", "service_cmd", "test_env")


@dataclass(frozen=True)
class Divided:
    files: dict[str, str]  # to write, by name
    spike: Spike  # as those will be read
    notes: list[str]


def divide(directory: Path, name: str, spike: Spike, budget: str | None, typed: Collection[str]) -> Divided:
    """`typed` are the keys that the user gave for this spike. They win over defaults that are there."""
    limit = Limits().spike_file_bytes
    keys, defaults = spike_file.rendered_keys(spike, budget), spike_file.load_defaults(directory, limit)
    files, notes = {}, []
    if defaults:
        theirs = spike_file.rendered_keys(defaults.spike)
        for key in [key for key in _SHARED if key in keys and key in defaults.fields and key not in typed]:
            if (proposed := keys.pop(key)) != theirs.get(key):
                notes.append(f"{defaults.name} gives {key}. If that does not fit, add to {name}:\n{proposed}")
    elif named_spikes.is_named(name):
        others = list(filter(None, named_spikes.all_in(directory, limit, but=name).values()))
        # A key that another spike lacks would change that spike.
        shared = [key for key in _SHARED[1:] if key in keys and all(getattr(each, key) for each in others)]
        shared += ["max_minutes"] * (budget is None)
        if shared:
            files[SPIKE_DEFAULTS] = "".join(map(keys.pop, shared))
            defaults = spike_file.parse_defaults(files[SPIKE_DEFAULTS].encode(), SPIKE_DEFAULTS)
    files[name] = spike_file.joined(keys)
    return Divided(files, spike_file.parse(files[name].encode(), name, spike.id, defaults).spike, notes)
