"""Reads the names of ssh hosts from a list, from text such as `h1,h[4-8]`, or from a hostfile."""

import ipaddress
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, ValidationInfo

from trainmark.config.choices import Accepts
from trainmark.store.text import NotText, decode

_MOST_HOSTS = 100_000
_MOST_BYTES = 2**23
_WORD = r"\w[\w.+-]*"
# It starts with no dash, and has nothing that a shell, or a ProxyCommand of ssh, would act on.
_NAME = re.compile(rf"({_WORD}@)*{_WORD}", re.ASCII)
_NODE_SET = re.compile(r"([\w.+@-]|\[\d{1,9}(-\d{1,9})?(,\d{1,9}(-\d{1,9})?)*\])+", re.ASCII)
_LOOKS_LIKE_A_FILE = re.compile(r"/|\.(txt|csv|list|lst|conf|cfg|ini|ya?ml)$|file$|^(hosts|nodes)$", re.I)
# How many ranks an MPI or DeepSpeed may put on a host. We ask each host for its cores and GPUs instead.
_SLOTS = re.compile(r"\s((max[_-])?(slots|cpu|count)|slots[_-]max)\s*=\s*\d+|(?<![,;])\s\d+$", re.I)
_COMMA_OUTSIDE_BRACKETS = re.compile(r"[,;](?![^[]*\])")
_USE_AN_ALIAS = "Give the host an alias with its Port and User in ~/.ssh/config, and name the alias"


def parse_hosts(value: object, folders: Sequence[Path] = (Path(),)) -> list[str]:
    """Return each host once, in the given order, or raise ValueError. `folders` may hold a hostfile."""
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) for each in items):
        raise ValueError("give a list of hosts, such as [h1, h2], or the path of a hostfile")
    if isinstance(value, str) and (file := _hostfile(value.strip(), folders)):
        names = _without_duplicates(_names_in_file(file))
        if not names:
            raise ValueError(f"{file} names no host. Write one on each line")
    else:
        words = (word for item in items for word in _entry(str(item)).split())
        if not (names := _without_duplicates(name for word in words for name in _names_in(word))):
            raise ValueError("no host is named. Give at least one")
    return names


def _hostfile(text: str, folders: Sequence[Path]) -> Path | None:
    paths = [folder / os.path.expanduser(text) for folder in folders]  # noqa: PTH111 (takes any text)
    found = next(filter(os.path.isfile, paths), None)
    if not found and _LOOKS_LIKE_A_FILE.search(text) and "://" not in text:
        raise ValueError(f"there is no hostfile {os.path.normpath(paths[0])}. Hosts go in a list: [h1, h2]")
    return found


def _names_in_file(path: Path) -> Iterator[str]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError(f"{path} is too large for a hostfile. Name a file with a host on each line")
        lines = decode(path.read_bytes()).splitlines()
    except NotText as error:
        raise ValueError(f"{path} {error}") from None
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    entries = {number: entry for number, line in enumerate(lines, start=1) if (entry := _entry(line))}
    for number, entry in entries.items():
        try:
            # A title, a second column or a line of /etc/hosts would otherwise pass for several hosts.
            if len(entry.split()) > 1 or (len(entries) > 1 and _COMMA_OUTSIDE_BRACKETS.search(entry)):
                remedy = _USE_AN_ALIAS if "=" in entry else "Write one on each line, and # before a comment"
                raise ValueError(f"'{entry}' is not one host. {remedy}")
            yield from _names_in(entry)
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}") from None


def _entry(line: str) -> str:
    """Return a line without its comment, its slots, its quotes, and the spaces around its commas."""
    text = line.replace("\ufeff", "").partition("#")[0].strip()  # joined files have a mark in their middle
    return re.sub(r"\s*([,;])\s*", r"\1", _SLOTS.sub("", text.strip(",;").strip('"'))).strip()


def _names_in(entry: str) -> Iterator[str]:
    for word in filter(None, _COMMA_OUTSIDE_BRACKETS.split(entry)):
        user, at, address = word.rpartition("@")
        if _is_ipv6(address := address.strip("[]")) and (not at or _NAME.fullmatch(user)):
            yield user + at + address
            continue
        if counted := re.fullmatch(r"(.+):(\d{1,9})", word):
            if int(counted[2]) == 22 or int(counted[2]) > 1024:
                raise ValueError(f"in '{word}', the number after the colon counts slots. {_USE_AN_ALIAS}")
            word = counted[1]
        for name in _expanded(word) if "[" in word and _NODE_SET.fullmatch(word) else [word]:
            if name.isdecimal() or not _NAME.fullmatch(name):  # ssh would take 8 for 0.0.0.8
                raise ValueError(
                    f"{word!r} is no host. Give a name, an address, user@host, or a set such as h[1-4]"
                )
            yield name


def _is_ipv6(text: str) -> bool:
    try:
        return ipaddress.ip_address(text).version == 6 and bool(re.fullmatch(r"[\w:.%]+", text, re.ASCII))
    except ValueError:
        return False


def _expanded(pattern: str) -> list[str]:
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException  # slow to import

    def size(ranges: str) -> int:
        ends = [each.split("-") for each in ranges.split(",")]
        return sum(abs(int(each[-1]) - int(each[0])) + 1 for each in ends)

    if math.prod(map(size, re.findall(r"\[(.+?)\]", pattern))) > _MOST_HOSTS:
        raise ValueError(f"'{pattern}' has over {_MOST_HOSTS:,} hosts. Check its ranges")
    try:
        return list(NodeSet(pattern, resolver=RESOLVER_NOGROUP))
    except NodeSetException as error:
        raise ValueError(f"'{pattern}' is no set of hosts ({error}). Write it as in h[1-4,7]") from None


def _without_duplicates(names: Iterable[str]) -> list[str]:
    """Keep the first spelling of each host. Another user's login there is still the same host."""
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(name.rpartition("@")[2].lower(), name)
        if len(first) > _MOST_HOSTS:
            raise ValueError(f"there are over {_MOST_HOSTS:,} hosts. Check the ranges")
    return list(first.values())


def _validate(value: object, info: ValidationInfo) -> list[str]:
    return parse_hosts(value, (info.context or {}).get("folders", [Path()]))


Hosts = Annotated[list[str], BeforeValidator(_validate), Accepts("a list, or the path of a hostfile")]
