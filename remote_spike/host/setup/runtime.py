"""Install a runtime for an agent from conda-forge. This runs as a step: see `job.programs`."""

from __future__ import annotations

import os

from remote_spike.host.layout import JobFolder
from remote_spike.host.setup import conda


def main(plan: dict[str, str]) -> int:
    try:
        conda.install(
            [plan["spec"]],
            os.path.abspath(plan["folder"]),
            JobFolder.of_step().path("installer"),
            hasty=False,
        )
    except OSError as error:
        print(f"{plan['spec']} could not be installed from conda-forge. {error}")
        return 1
    return 0
