"""report, bundle and verify: for the reviewer, who was not there."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from remote_spike.cli.flags import options
from remote_spike.cli.flags.judging import BaselineFlags
from remote_spike.cli.flags.options import HERE, Json, RunId
from remote_spike.cli.ui import output
from remote_spike.cli.ui.output import field
from remote_spike.cli.ui.progress import display
from remote_spike.judge.gates import BY_NAME
from remote_spike.model.errors import SpikeError
from remote_spike.portable.text import one_line, size, some
from remote_spike.store import documents

if TYPE_CHECKING:
    from remote_spike.bundle.verifying import Verification

NOT_VERIFIED = 1
Format = Literal["md", "html", "junit"]
_BY_SUFFIX: dict[str, Format] = {".html": "html", ".htm": "html", ".xml": "junit"}


def report(
    run: RunId = None,
    everything: Annotated[
        bool, Option("--all", help="Report on every claim that you have yet to apply or dismiss.")
    ] = False,
    form: Annotated[
        Format | None, Option("--format", help="Default: by the ending of -o FILE, or else md.")
    ] = None,
    file: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="Write here, not to stdout.")
    ] = None,
    send_secret: options.ShareSecrets = None,
    as_json: Json = False,
) -> None:
    """Write a report: Markdown for a pull request, one HTML page, or JUnit for CI."""
    file = None if str(file) == "-" else file
    form = form or _BY_SUFFIX.get(file.suffix.lower() if file else "", "md")
    text, about = (_of_all if everything else _of_run)(run, form, send_secret or ())
    if file:
        _save(file, [text.encode()])
    if as_json:
        where = {"file": str(file), "report": None} if file else {"file": None, "report": text}
        output.emit({**about, "format": form, **where})
    elif file:
        output.line(f"Wrote {file}", stderr=True)
    else:
        sys.stdout.buffer.write(text.encode())


def _of_run(run: str | None, form: Format, released: Sequence[str]) -> tuple[str, dict[str, object]]:
    """The report, and what --json says beside it."""
    from remote_spike.report import junit, markdown
    from remote_spike.report.facts import Facts

    facts = Facts(options.find_run(run), released)
    if form == "html":
        from remote_spike.report import html

        text = html.render(facts)
    else:
        text = markdown.render(facts) if form == "md" else junit.render(facts)
    return text, {"run": facts.run.id, "verdict": facts.verdict.verdict}


def _of_all(run: str | None, form: Format, released: Sequence[str]) -> tuple[str, dict[str, object]]:
    from remote_spike.report import claims, morning

    options.check_all(run)
    if form == "junit":
        raise SpikeError("usage", "--all writes Markdown or HTML, not JUnit.", "Pass --format md or html.")
    found = claims.awaiting(options.open_home(), released)
    rows = [
        {
            "state": each.state,
            "verdict": each.verdict,
            "tries": [verdict.run for verdict in each.tries],
            "cost": each.cost,
            "next": each.command,
        }
        for each in found
    ]
    return (morning.html if form == "html" else morning.markdown)(found), {"claims": rows}


def bundle(
    run: RunId = None,
    *,
    file: Annotated[Path, Option("-o", "--output", metavar="FILE", help="Where to write it.")],
    sign: Annotated[
        Path | None,
        Option(metavar="KEY", help="Sign with this SSH key (its .pub file, if it is in ssh-agent)."),
    ] = None,
    send_secret: options.ShareSecrets = None,
    as_json: Json = False,
) -> None:
    """Pack a run's verdict, seal and patch into one file that anyone can verify."""
    from remote_spike.bundle import signature
    from remote_spike.bundle.contents import make

    found = options.find_run(run)
    if sign and sign.expanduser().resolve() == file.resolve():
        raise SpikeError("usage", f"-o {file} would overwrite the signing key.", "Name another file.")
    signer = partial(signature.sign, key=sign.expanduser(), may_ask=sys.stdin.isatty()) if sign else None
    content, verdict = make(found, signer, send_secret or ()), found.verdict().verdict
    _save(file, content)
    if as_json:
        facts = {"file": str(file), "digest": documents.digest(content), "signed": bool(sign)}
        output.emit({"run": found.id, "verdict": verdict, **facts})
        return
    signed = "signed" if sign else "not signed (--sign KEY signs it)"
    output.line(
        ("Bundled ", "bold green"),
        f"run {found.id}, a {verdict}, in {file}: a {size(content.end)} zip, {signed}",
    )
    if verdict == "ship":
        output.line(
            f"To check it, in a checkout's spike directory: remote-spike verify {shlex.quote(file.name)}"
        )


def _save(file: Path, content: Iterable[bytes]) -> None:
    try:
        if file.exists() and not file.is_file():
            with file.open("wb") as stream:  # a device or a pipe must not be replaced
                stream.writelines(content)
        else:
            documents.write(file.resolve(), content)
    except OSError as error:
        detail = f"{file} cannot be written: {error.strerror}."
        raise SpikeError("unwritable_output", detail, "Give -o another path.") from error


def verify(
    file: Annotated[Path, Argument(metavar="FILE", help="A bundle.")],
    directory: Annotated[
        Path, Argument(metavar="DIR", help="Your checkout's spike directory, with or without the patch.")
    ] = HERE,
    *,
    allowed_signers: Annotated[
        Path | None, Option(metavar="FILE", help="Require a signature by a key in this OpenSSH signers file.")
    ] = None,
    send_secret: Annotated[
        list[str] | None,
        Option("--send-secret", metavar="PATH", help="Let the replay read this secret of yours. Repeatable."),
    ] = None,
    judging: BaselineFlags,
    link: options.LinkFlags,
    as_json: Json = False,
) -> int:
    """Check a bundle against your own checkout, and replay red and green yourself.

    Exit codes: 0 a ship, reproduced here; 1 not verified; 2 the check could not be made.
    """
    from remote_spike.bundle import verifying
    from remote_spike.places.reach import Reach

    directory, rules = options.spike_directory(directory), link.to_replay_host(judging.rules())
    with display(as_json) as screen:
        reach = Reach(ask=screen.ask, released=judging.released)
        request = verifying.Request(file, directory, allowed_signers, rules, send_secret or (), reach)
        result = verifying.verify(options.open_home(), request, screen)
    if as_json:
        output.emit(result)
    else:
        _show(result)
    return 0 if result.verified else NOT_VERIFIED


def _show(result: Verification) -> None:
    word = ("VERIFIED", "bold green") if result.verified else ("NOT VERIFIED", "bold red")
    output.line("\n", word, (f"  {one_line(result.claim)}" if result.claim else "", "bold"))
    for label, findings, colour in (
        ("reason", result.reasons, "red"),
        ("warning", result.warnings, "yellow"),
    ):
        for finding in findings:
            field(label, (finding.code, colour), f": {one_line(finding.detail)}")
    field("signature", _signature(result))
    if result.verified:
        if result.red_to_green or not result.measured:
            field("now green", one_line(some(result.red_to_green, 3)) or "the falsifier's exit code")
        if result.measured:
            field("measured", str(result.measured))
        field("patch", one_line(some(result.changed, 3)))
        field("held here", ", ".join(gate.name for gate in result.gates if gate.state == "held"))
        if result.updated:
            field("updated", one_line(some(result.updated, 20)), ("  (a test needed each of them)", "dim"))
        names = (BY_NAME[g.name].on_trust if g.name in BY_NAME else g.detail for g in result.on_trust)
        claims = ", ".join(dict.fromkeys(["the clock", *names]))
        basis = "the signature" if result.signature.state == "trusted" else "the sender's word"
        field("on trust", f"not checked here, and resting on {basis} alone: {claims}")
    for note in result.notes:
        field("note", (note.code, "cyan"), f": {note.detail}")
    if result.run:
        field("run", one_line(result.run), (f"  seal {one_line(result.seal or '')}", "dim"))


def _signature(result: Verification) -> output.Part:
    signed = result.signature
    return {
        "trusted": (f"signed by {one_line(signed.signer or 'a listed key')} ({signed.key})", "green"),
        "unchecked": (
            f"signed by {signed.key}, which could be anyone: no --allowed-signers was given",
            "yellow",
        ),
        "unsigned": ("none: the bundle is unsigned, so anyone could have made it", "yellow"),
        "stranger": (f"by a key that is not allowed ({signed.key})", "red"),
        "broken": ("broken", "red"),
    }[signed.state]
