"""What sort of thing the tests were found to need. What these lists lack is never lent unasked."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from remote_spike.ecosystems.registry import NAMES
from remote_spike.portable.paths import extension
from remote_spike.portable.text import words
from remote_spike.sandbox.policy import CREDENTIALS

Kind = Literal["installed", "built", "other"]
_MARKERS = ("pyvenv.cfg", "conda-meta", "*/pyvenv.cfg", "*/*/pyvenv.cfg", "envs/*/conda-meta")
_DEPENDENCIES = re.compile(
    r"node_modules|(?:site|dist)-packages|vendor|_?deps|\.yarn|\.pnp\..*|\.bundle|\.m2|gems|bower_components|Pods|subprojects"
)
_CACHE = re.compile(r"(?i)[._-]?caches?|.*[._-]cache")
_PERSONAL = re.compile(
    r"(?i)(?:^|/)(?:\.config|\.?mozilla|firefox|thunderbird|(?:google-)?chrome|chromium|brave\w*|microsoft-edge|vivaldi"
    r"|opera|safari|\.?keyrings?|keychains|kwalletd|\.password-store|\.pki|preferences)(?:/|$)"
)
_OUTPUT = re.compile(
    r"(?:_?build|dist|out|target|bin|obj|lib|gen(?:erated)?|cmake-build)(?:[-_.]?dir|[-_].*)?"
)
_COMPILED = words("so dylib dll pyd a o node wasm class jar beam")
_PROGRAM_DATA = ("", ".local/share", ".local/state", "Library/Application Support")


def is_installed(path: Path) -> bool:
    """Whether it is a folder of installed dependencies, or a file that leads to them."""
    return bool(_DEPENDENCIES.fullmatch(path.name)) or (
        path.is_dir() and any(any(path.glob(sign)) for sign in _MARKERS)
    )


def in_checkout(path: Path, origin: Path) -> Kind:
    names = path.relative_to(origin).parts
    if any(is_installed(origin.joinpath(*names[: n + 1])) for n in range(len(names))) or any(
        map(_CACHE.fullmatch, names[:1])
    ):
        return "installed"
    is_code = (
        extension(path.name) in _COMPILED
        or NAMES.is_source(path.name)
        or (path.is_file() and os.access(path, os.X_OK))
    )
    return "built" if is_code or any(map(_OUTPUT.fullmatch, names)) else "other"


def outside(path: Path, programs: Collection[str]) -> Kind:
    """`programs` are those that the test commands start. `gradlew` counts as `gradle`."""
    home = Path.home()
    within_home = path.relative_to(home).as_posix() if path.is_relative_to(home) else ""
    is_login = any(f"{within_home}/".startswith(f"{name}/") for name in CREDENTIALS)
    if (
        is_login
        or _PERSONAL.search(within_home or str(path))
        or not path.is_dir()
        or home.is_relative_to(path)
    ):
        return "other"
    names = Path(within_home).parts if within_home else path.parts
    is_cache = (
        any(map(_CACHE.fullmatch, names[:-1] if within_home == ".cache" else names))
        or (path / "CACHEDIR.TAG").exists()
    )
    is_kept = any(
        _DEPENDENCIES.fullmatch(each.name) or (each / "pyvenv.cfg").exists() or (each / "conda-meta").exists()
        for each in (path, *path.parents)
    )
    own = {
        f"{store}/{name}/" if store else f".{name}/"
        for store in _PROGRAM_DATA
        for program in programs
        for name in (program, program.removesuffix("w"))
    }
    return "installed" if is_cache or is_kept or f"{within_home}/".startswith(tuple(own)) else "other"
