"""`--setup-env NAME`: variables that only the set-up's steps get, and that nothing keeps."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from dataclasses import replace

from remote_spike.host.layout import SCRUB
from remote_spike.job import variables
from remote_spike.job.stage import Stage, Step
from remote_spike.secrets import logins

LOGINS = "logins"  # in place of a name, for a user whose only secrets are in their index settings


def with_setup_env(stage: Stage, names: Iterable[str], *, own_account: bool) -> Stage:
    """`stage`, with those variables that are set. The home of the user's `own_account` is left alone."""
    values = variables.values(names)
    if not values:
        return stage
    secrets = variables.secrets(values)
    for name, value in values.items():
        secrets |= {f"{name} {number}": each for number, each in enumerate(logins.in_urls(value), 1) if each}
    scrub = {"secrets": list(secrets.values()), "in_home": not own_account}
    forwarded = {**values, SCRUB: json.dumps(scrub)}
    steps = [
        replace(step, env={**step.env, **dict.fromkeys(forwarded, "")})
        if isinstance(step, Step) and step.forward
        else step
        for step in stage.steps
    ]
    return replace(stage, steps=steps, forwarded=forwarded, secrets=secrets)


def unset(names: Iterable[str]) -> list[str]:
    return [name for name in names if name != LOGINS and not os.environ.get(name)]
