"""Why a connection was not made, in the same words from either SSH transport."""

from __future__ import annotations

import re
import shlex

from remote_spike.model.errors import LinkDown, SpikeError
from remote_spike.portable.text import last_lines, plain_output

_NETWORK = re.compile(
    r"connection (refused|reset|closed|timed out|to \S+ (closed|timed out))|timed out|timeout|broken pipe"
    r"|no route to host|unreachable|(host|network) is down|could not resolve|connect to host"
    r"|exchange_identification|banner exchange|received disconnect|closed by remote"
    r"|mux_client|control master",
    re.IGNORECASE,
)
# These end in a closed connection too, but another try would go the same way.
_LASTING = re.compile(r"Unable to negotiate|administratively prohibited")
_DENIED = re.compile(r".*(Permission denied \(|Too many authentication failures).*")


class NeedsSsh(SpikeError):
    """Fabric cannot do this, and the system ssh may."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            "needs_openssh",
            f"The fabric transport cannot connect here: {reason}.",
            "Use --transport openssh, which needs the OpenSSH client.",
        )


def key_changed(name: str, file: str) -> SpikeError:
    removal = shlex.join(["ssh-keygen", "-f", file, "-R", name])
    return SpikeError(
        "host_key_changed",
        f"The host key of {name} has changed: the host was rebuilt, or someone is in between.",
        f"If you know that it was rebuilt, run `{removal}` and try again.",
    )


def key_revoked(name: str) -> SpikeError:
    return SpikeError(
        "host_key_revoked",
        f"The host key of {name} is marked as revoked.",
        "Do not use this host until it has a new key.",
    )


def key_unknown(name: str) -> SpikeError:
    return SpikeError(
        "host_key_unknown",
        f"The host key of {name} is not known, and was not accepted.",
        "Add it to known_hosts, for example by connecting once with ssh, "
        "or set `StrictHostKeyChecking accept-new` for this host.",
    )


def auth_failed(login: str, why: str, *, could_ask: bool) -> SpikeError:
    remedy = "Check the user name, and name the right key with -i or IdentityFile."
    if not could_ask:
        remedy += " A password or passphrase needs a terminal and no BatchMode; or ssh-add the key first."
    return SpikeError("auth_failed", f"Authentication as {login} failed: {why.rstrip('.')}.", remedy)


def from_ssh(stderr: str, login: str, *, could_ask: bool) -> SpikeError:
    """What ssh meant by failing with this output. A jump host's refusal counts, too."""
    said = plain_output(stderr)
    named = re.search(r"(?:[Hh]ost key for|host key is known for) (\S+)", said)
    name = named[1] if named else login.rpartition("@")[2]
    if re.search(r"REVOKED HOST KEY|revoked by file", said):
        return key_revoked(name)
    if re.search(r"HOST IDENTIFICATION HAS CHANGED|POSSIBLE DNS SPOOFING", said):
        offending = re.search(r"Offending .*?(?:key|IP) in (.+):\d+", said)
        return key_changed(name, offending[1] if offending else "known_hosts")
    if "Host key verification failed" in said:
        return key_unknown(name)
    if denied := _DENIED.search(said):
        return auth_failed(login, denied.group(), could_ask=could_ask)
    tail = last_lines(said, 4).replace("\n", " ")
    if not tail or (_NETWORK.search(said) and not _LASTING.search(said)):
        return LinkDown(f"Cannot reach {login}: {tail or 'ssh ended without a word'}")
    return SpikeError(
        "ssh_failed", f"ssh to {login} failed: {tail}", "Make plain ssh to this host work first."
    )
