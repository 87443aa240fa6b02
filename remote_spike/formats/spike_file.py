"""Find, read and write the spike file. docs/spike-file.md describes it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from remote_spike.formats import spike_lists as lists
from remote_spike.formats import spike_values as values
from remote_spike.formats.spike_keys import ALSO_PROSE, COMMANDS, LISTS, MEASURING, PATHS, REQUIRED
from remote_spike.formats.spike_layout import Field, find_fields
from remote_spike.formats.spike_paths import paths
from remote_spike.formats.spike_text import Fault, Line, read_lines
from remote_spike.formats.spike_unread import unread
from remote_spike.model.errors import SpikeError
from remote_spike.model.spike import Spike
from remote_spike.portable.rules import SPIKE_DEFAULTS
from remote_spike.portable.text import one_line, size, some

FORMAT = 1
_MOST_REMEMBERED = 256  # each seal reads all the spike files of its tree
NAMES = ("hypothesis.md", "spike.md")
_READERS: dict[str, Callable[[Field], Any]] = {
    "claim": values.sentence,
    "id": values.word,
    "max_minutes": values.seconds,
    "regression_budget": values.seconds,
    "measure_goal": values.goal,
    "measure_budget": values.seconds,
    "max_hunks": values.count,
    "repeats": values.count,
    "test_env": lists.variables,
    "host_tools": lists.tools,
    **dict.fromkeys(COMMANDS, values.command),
    **dict.fromkeys(PATHS, paths),
}
_EXAMPLES = {
    "claim": "One sentence that a test can prove wrong.",
    "falsify_cmd": "python -m pytest -q",
    "measure_cmd": "python bench.py",
    "measure_goal": "2x faster",
}
# What a new file may hold after its claim, its falsifier and its budget, in order.
_WRITTEN_COMMANDS = ("setup_cmd", "build_cmd", "service_cmd", "holdout_cmd")
_WRITTEN_LISTS = (
    "holdout_paths",
    "host_tools",
    "test_env",
    "include_paths",
    "exclude_paths",
    "allowed_paths",
)
_HINTS = """
# More keys: remove the # to use one.
# forbidden_paths: migrations/
# max_hunks: 3
# oracle_paths: fixtures/expected.json
# regression_cmd: python -m pytest -q
"""


@dataclass(frozen=True, eq=False)
class Defaults:
    """The keys that the spikes of one tree share."""

    name: str
    content: bytes
    fields: dict[str, Field]
    ignored: tuple[str, ...]
    spike: Spike  # with a claim and a falsifier that only fill their places


@dataclass(frozen=True)
class SpikeFile:
    name: str
    spike: Spike
    ignored: tuple[str, ...]  # lines that look like a key or a value, but were not read as one
    content: bytes
    defaults: Defaults | None = None
    inherited: tuple[str, ...] = ()  # the keys that it takes from `defaults`

    @property
    def texts(self) -> dict[str, bytes]:
        """The files that it was read from."""
        shared = {self.defaults.name: self.defaults.content} if self.defaults else {}
        return {self.name: self.content, **shared}


def load(directory: Path, limit: int, name: str | None = None) -> SpikeFile:
    """Read a named spike's file, or else the one at the top of `directory`. It may be `limit` bytes long."""
    with _reading(directory):
        name = name if name and "/" in name else _find(directory)
        content = _content(directory, name, limit)
    default_id = Path(name).stem if "/" in name else directory.resolve().name or "spike"
    return parse(content, name, default_id, load_defaults(directory, limit))


def load_defaults(directory: Path, limit: int) -> Defaults | None:
    with _reading(directory):
        names = sorted(name for name in os.listdir(directory) if name.lower() == SPIKE_DEFAULTS)
        if len(names) > 1:
            raise SpikeError("bad_spike_file", f"There are several defaults: {some(names)}.", "Keep one.")
        return parse_defaults(_content(directory, names[0], limit), names[0]) if names else None


@contextmanager
def _reading(directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        detail = f"Cannot read {error.filename or directory}: {error.strerror}."
        raise SpikeError(
            "no_spike_file", detail, "Name a readable directory that holds a spike file."
        ) from error


def _content(directory: Path, name: str, limit: int) -> bytes:
    with open(directory / name, "rb") as stream:
        content = stream.read(limit + 1)
    if len(content) > limit:
        remedy = (
            "Move the long parts to another file, or raise spike_file_bytes under [limits] in config.toml."
        )
        raise SpikeError("bad_spike_file", f"{name} is larger than {size(limit)}.", remedy)
    return content


def _find(directory: Path) -> str:
    names = sorted(os.listdir(directory))
    found = [name for name in names if name.lower() in NAMES and (directory / name).is_file()]
    if not found:
        near = [name for name in names if re.match(r"(?i)hypothes|spike\.", name)]
        remedy = f"Rename {near[0]}, or write" if near else "Write"
        detail = f"There is no HYPOTHESIS.md or spike.md in {directory.resolve()}."
        raise SpikeError("no_spike_file", detail, f"{remedy} one with `remote-spike init`.")
    # hypothesis-python/ or hypothesis-6.0.whl belong to the library of that name.
    siblings = [n for n in names if re.fullmatch(r"HYPOTHESIS-.*|(?i:hypothesis-.*\.(?:md|txt))", n)]
    found += [name for name in siblings if (directory / name).is_file()]
    if len(found) > 1:
        remedy = "A spike has one claim: keep one, and move each other to spikes/NAME.md."
        raise SpikeError("second_hypothesis", f"There is more than one spike file: {some(found)}.", remedy)
    return found[0]


@lru_cache(_MOST_REMEMBERED)
def parse(content: bytes, name: str, default_id: str, defaults: Defaults | None = None) -> SpikeFile:
    with _faults_of(name):
        own, ignored = _fields(content)
        taken = {*own, "format", *(("allowed_paths", "max_hunks") if "one_hunk" in own else ())}
        shared = {key: each for key, each in defaults.fields.items() if key not in taken} if defaults else {}
        spike = _build(shared | own, name, default_id)
    ignored += tuple(f"{defaults.name}: {line}" for line in defaults.ignored) if defaults else ()
    return SpikeFile(name, spike, ignored, content, defaults, tuple(shared))


@lru_cache(1)
def parse_defaults(content: bytes, name: str) -> Defaults:
    with _faults_of(name):
        fields, ignored = _fields(content)
        for key in fields.keys() & {*REQUIRED, *MEASURING, "id", "one_hunk"}:
            remedy = "Move it to that spike's own file."
            raise Fault(f"{key} belongs to one spike, and cannot be shared.", remedy, fields[key].line.number)
        spike = _build(fields | _fields(b"claim: x\nfalsify_cmd: x\n")[0], name, "")
    return Defaults(name, content, fields, ignored, spike)


@contextmanager
def _faults_of(name: str) -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        where = f"{name}, line {fault.line}" if fault.line else name
        raise SpikeError(fault.code, one_line(f"{where}: {fault.detail}"), fault.remedy) from None


def _fields(content: bytes) -> tuple[dict[str, Field], tuple[str, ...]]:
    """The field of each key, and the lines that were ignored."""
    lines = read_lines(content)
    _check_format(lines)
    fields, ignored = find_fields(lines)
    used = _one_each(fields, ignored)
    listed = {line.number: line.text for line in (*ignored, *unread(lines, fields, used.values()))}
    return used, tuple(one_line(listed[at].strip()) for at in sorted(listed))


def _check_format(lines: list[Line]) -> None:
    """Comes first, because a newer file's keys would otherwise be refused as typos."""
    for line in lines:
        match = re.fullmatch(r"(?i)\W*format\W*[:=\uff1a]\W*v?(\d{1,6}(?:\.\d+)?)\W*(?:#.*)?", line.text)
        if match and float(match[1]) != FORMAT and not re.match(r"\s*#|\W+FORMAT=", line.text):
            detail = f"this is format {match[1]}, and this version of remote-spike reads format {FORMAT}."
            raise Fault(detail, "Upgrade remote-spike.", line.number)


def _one_each(fields: list[Field], ignored: list[Line]) -> dict[str, Field]:
    """The field that gives each key its value. Those that give none are added to `ignored`."""
    chosen: dict[str, Field] = {}
    # `# Hypothesis` is often a mere title, so a claim under a heading yields to one stated more plainly.
    for field in sorted(fields, key=lambda field: (field.heading == 1, field.heading > 0)):
        first, number = chosen.get(field.key), field.line.number
        title = field.heading == 1 or (field.key == "claim" and first and not first.heading)
        if _is_prose(field):
            ignored.append(field.line)
        elif field.heading and (values.is_empty(field) or (first and title and field.key in REQUIRED)):
            ignored += [field.line] if field.inline else []
        elif first:
            lines = sorted((first.line.number, number))
            remedy = "Keep one: a spike has one claim." if field.key == "claim" else "Merge the two."
            raise Fault(f"{field.key} was already given on line {lines[0]}.", remedy, lines[1])
        else:
            chosen[field.key] = field
    for key, field in list(chosen.items()):
        if values.is_empty(field):
            is_spare = key == "falsify_cmd" and "measure_cmd" in chosen
            if key in (*REQUIRED, "allowed_paths", "one_hunk") and not is_spare:
                remedy = "Give it one." if key in REQUIRED else "Name a path, or remove the key to allow any."
                raise Fault(f"{key} has no value.", remedy, field.line.number)
            ignored.append(chosen.pop(key).line)
    return chosen


def _is_prose(field: Field) -> bool:
    """`Test env: Ubuntu 24.04` is a note. Spelled `test_env`, the same line is a mistake."""
    if field.key not in ALSO_PROSE or field.key in field.line.text.lower() or values.is_empty(field):
        return False
    try:
        _READERS[field.key](field)
    except Fault:
        return True
    return False


def _build(fields: dict[str, Field], name: str, default_id: str) -> Spike:
    read = {key: _READERS[key](field) for key, field in fields.items() if key != "format"}
    has_falsifier = "falsify_cmd" in read or not read.get("measure_cmd")
    if not has_falsifier:
        read = {"repeats": 1, **read, "falsify_cmd": read["measure_cmd"]}
    for key, other in (MEASURING, MEASURING[::-1]):
        if key in read and other not in read:
            remedy = f"Add a line such as `{other}: {_EXAMPLES[other]}`"
            raise Fault(f"{key} needs {other}.", remedy, fields[key].line.number)
    for key in REQUIRED:
        if not read.get(key):
            raise Fault(f"{key} is missing.", f"Add a line such as `{key}: {_EXAMPLES[key]}`")

    def refuse(key: str, problem: str, remedy: str) -> Fault:
        return Fault(f"{key} {problem}.", remedy, fields[key].line.number)

    for key, value in read.items():
        if not value:
            raise refuse(key, "has no value", "Give it one, or remove the key.")
        if key in PATHS and all(path.startswith("!") for path in value):
            raise refuse(key, "only takes paths back, so matches nothing", "List what it should match first.")
        if key in ("one_hunk", "evidence_path") and len(value) > 1:
            raise refuse(key, "takes one path", "Keep one.")
    for key, other in (("holdout_paths", "holdout_cmd"), ("holdout_cmd", "holdout_paths")):
        if key in read and other not in read:
            raise refuse(
                key, f"needs {other}", "Give both the held-out files and the command that runs them."
            )
    if one := read.pop("one_hunk", None):
        if one[0].lower() in ("true", "yes", "false", "no", "1"):
            raise refuse("one_hunk", "takes a path", "Name the file, or use max_hunks: 1.")
        if read.setdefault("allowed_paths", one) != one or read.setdefault("max_hunks", 1) != 1:
            raise refuse(
                "one_hunk", "disagrees with allowed_paths or max_hunks", "It sets both: remove it or them."
            )
    if "evidence_path" in read:
        (read["evidence_path"],) = read["evidence_path"]
        if read["evidence_path"].lower() in (*NAMES, name.lower()):
            raise refuse("evidence_path", "names a spike file", "Give a path such as evidence/result.json.")
    if "regression_cmd" in read and values.opts_out(fields["regression_cmd"]):
        read |= {"regression_cmd": None, "default_suite": False}
    if "max_minutes" in read:
        read["max_seconds"] = read.pop("max_minutes")
    return Spike(**{"id": default_id, **read}, has_falsifier=has_falsifier)


def rendered_keys(spike: Spike, budget: str | None = None) -> dict[str, str]:
    """The keys that `init` sets. Each reads back the same, but for outer spaces and `./`."""
    budget = "90" if budget is None else " ".join(budget.split())
    values.parse_duration(budget)
    texts = {key: _written(key, getattr(spike, key)) for key in REQUIRED[: 1 + spike.has_falsifier]}
    if spike.measure_cmd and spike.measure_goal:
        texts["measure_cmd"] = _written("measure_cmd", spike.measure_cmd)
        texts["measure_goal"] = f"measure_goal: {' '.join(spike.measure_goal.typed.split())}\n"
    texts["max_minutes"] = f"max_minutes: {budget}\n"
    for key in _WRITTEN_COMMANDS:
        if command := getattr(spike, key):
            texts[key] = _written(key, command)
    for key in _WRITTEN_LISTS:
        if items := getattr(spike, key):
            texts[key] = f"{key}:\n" + "".join(_written(key, item) for item in items)
    return texts


def joined(keys: Mapping[str, str]) -> str:
    return "".join(keys.values()) + _HINTS + ("" if "allowed_paths" in keys else "# allowed_paths: src/\n")


def _written(key: str, value: str) -> str:
    """The plainest spelling of a value, or of one item of a list, that the reader gives back unchanged."""
    value = value.strip()
    if key in (*PATHS, *LISTS):
        whole = key in LISTS or re.search(r"[*?]", value)
        wanted: object = (value if whole else value.removeprefix("./") or ".",)
        head, spellings = f"{key}:\n", [f"  - {value}\n", f'  - "{value}"\n', f"  - `{value}`\n"]
    else:
        block = "".join(f"  {line}\n" for line in value.split("\n"))
        wanted, head, spellings = value, "", [f"{key}: {value}\n", f"{key}: |\n{block}"]
    needed = (*REQUIRED, "holdout_paths", "holdout_cmd") if key.startswith("holdout") else REQUIRED
    rest = "".join(f"{other}: x\n" for other in needed if other != key)
    rest += "measure_goal: 2x\n" * (key == "measure_cmd")
    reason = "Write it more simply."
    for spelling in spellings:
        try:
            read = parse((rest + head + spelling).encode(errors="replace"), "the new file", "spike")
        except SpikeError as error:
            reason = f"{error.detail.partition(': ')[2]} {error.remedy}"
            continue
        if getattr(read.spike, key) == wanted and not read.ignored:
            return spelling
    raise SpikeError("bad_spike_file", f"{value!r} cannot be written as {key}.", reason)
