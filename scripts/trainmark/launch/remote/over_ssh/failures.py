"""Turns what ssh and the host printed, in place of starting our program, into a cause and a remedy."""

import os
import re
import sys

from trainmark.messages.hosts import HostMessage
from trainmark.schema.diagnostic import Diagnostic

# The line for sh prints these.
NO_FOLDER, NO_PYTHON = "trainmark-host-lacks-folder", "trainmark-host-lacks-python"
_LONGEST_DETAIL = 200
# sshd drops some connections while many others are logging in, as on a jump host.
_TURNED_AWAY = re.compile(r"_exchange_identification: (Connection closed|read: Connection reset)")
# The host is up, and it or the head was too busy for the exchange of keys.
_SLOW_HANDSHAKE = re.compile(r"timed out during banner exchange|Connection to \S+ port \d+ timed out")
# The first that matches counts.
_BY_WORDS_OF_SSH = {
    r"HOST IDENTIFICATION HAS CHANGED|[Hh]ost key for .* has changed": HostMessage.HOST_KEY_CHANGED,
    r"Host key verification failed": HostMessage.HOST_KEY_UNKNOWN,
    r"Permission denied \(.*\)|Too many authentication failures": HostMessage.HOST_LOGIN_REFUSED,
    r"Could not resolve hostname|open failed: .*Name or service not known": HostMessage.HOST_NAME_UNKNOWN,
    r"Connection refused": HostMessage.HOST_WITHOUT_SSHD,
    r"No route to host|Network is unreachable|Host is down": HostMessage.HOST_WITHOUT_ROUTE,
    r"timed out|Timeout, server .* not responding": HostMessage.HOST_SILENT,
}


def explain(host: str, errors: str, is_status_of_ssh: bool) -> Diagnostic:
    lines = errors.strip().splitlines() or ["it closed the connection without a word"]
    detail = lines[-1].strip()[:_LONGEST_DETAIL]
    if NO_FOLDER in errors:
        return HostMessage.HOST_LACKS_FOLDER(host=host, path=os.getcwd())  # noqa: PTH109
    if NO_PYTHON in errors:
        return HostMessage.HOST_LACKS_PYTHON(host=host, path=sys.executable)
    if not is_status_of_ssh:
        return HostMessage.HOST_CANNOT_START(host=host, detail=detail)
    for words, message in _BY_WORDS_OF_SSH.items():
        if found := re.search(words, errors):
            return message(host=host, detail=found[0][:_LONGEST_DETAIL])
    return HostMessage.HOST_UNREACHABLE(host=host, detail=detail)


def tries_for(problem: Diagnostic, errors: str) -> int:
    """Return how often a login that fails in this way is tried. Only a crowd of logins passes by itself."""
    if HostMessage.HOST_UNREACHABLE.matches(problem) and _TURNED_AWAY.search(errors):
        return 7
    return 2 if _SLOW_HANDSHAKE.search(errors) else 1
