"""Put an earlier try's changes into the workspace. This runs as a step of its own: see `job.programs`."""

from __future__ import annotations

import base64
from typing import Any

from remote_spike.portable import files


def main(plan: dict[str, Any]) -> int:
    """`deleted` are paths, and `written` are rows of path, kind and content in Base64."""
    # Deletions come first, since a file may give way to a folder, or a folder to a file.
    for path in (*plan["deleted"], *(row[0] for row in plan["written"])):
        files.remove(path)
    for path, kind, content in plan["written"]:
        files.place(f"./{path}", kind, [base64.b64decode(content)])
    return 0
