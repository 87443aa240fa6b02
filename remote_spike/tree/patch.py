"""Turn changes into git patches, and apply patches to working files."""

from remote_spike.tree.applying import apply
from remote_spike.tree.diffing import diff

__all__ = ["apply", "diff"]
