"""docs/reference/messages.md: the diagnostics of messages/, for a reader who searches for one."""

import re
from collections import defaultdict
from importlib import import_module
from pkgutil import iter_modules
from string import Formatter

from manual.markdown import page, paragraph
from trainmark import messages
from trainmark.messages import Message

# For each subject, the page that explains it, and its modules in messages/.
_SUBJECTS = {
    "Planning and skipped cells": ("config.md", "plan migration"),
    "Runs that fail": ("results.md#statuses", "launch store"),
    "Timed scripts": ("unedited.md", "loop timing speed why"),
    "Reading logs": ("commands.md", "extract endings formulas splices"),
    "CSV, JSON and TensorBoard files": ("fields.md", "tables"),
    "Stale results": ("results.md#stale-results", "provenance"),
    "Warnings, forecasts and comparisons": ("comparing.md", "analysis"),
    "Cluster jobs and trainmark ab": ("ab.md", "workflow"),
    "The fastest settings": ("fastest.md", "fastest"),
    "Language models and sharding": ("language-models.md", "hf_models parallel"),
    "Hosts and allocations": ("hosts.md", "hosts pool"),
    "Containers": ("containers.md", "images"),
    "Probes and acceptance": ("accept.md", "accept nodes probes"),
}
_OPENING = """These are the reasons and warnings that trainmark gives together with a remedy. Each cause is in
    bold, and a word in capitals stands for the value in your message. Search for a few words that have no
    name or number among them. [Troubleshooting](troubleshooting.md) explains the common messages at more
    length."""
_CODE = re.compile(r"(`[^`]+`)")


def text() -> str:
    subject_of = {module: title for title, (_, modules) in _SUBJECTS.items() for module in modules.split()}
    found: dict[str, list[Message]] = {title: [] for title in _SUBJECTS}
    for group in _groups():
        found[subject_of[group.__module__.rpartition(".")[2]]] += filter(_helps, group)
    blocks = [paragraph(_OPENING)]
    for title, (target, _) in _SUBJECTS.items():
        blocks += [f"## {title}", f"[More on this subject]({target})", _items(found[title])]
    return page("reference/messages.md", "Messages", "`scripts/trainmark/messages/`", blocks)


def _groups() -> list[type[Message]]:
    modules = [import_module(f"{messages.__name__}.{each.name}") for each in iter_modules(messages.__path__)]
    return [
        each for module in modules for each in Message.__subclasses__() if each.__module__ == module.__name__
    ]


def _helps(message: Message) -> bool:
    """Tell whether both cause and remedy have words of their own, and do not only pass on others."""
    return all(any(words.strip() for words, *_ in Formatter().parse(each)) for each in message.templates)


def _items(listed: list[Message]) -> str:
    """Return an item for each cause, with all the remedies that it can have."""
    remedies = defaultdict(list)
    for message in listed:
        cause, remedy = (_as_markdown(_with_capitals(each)).removesuffix(".") for each in message.templates)
        remedies[cause].append(f"{remedy}.")
    return "\n".join(
        f"- **{cause}.** {' *Or:* '.join(dict.fromkeys(own))}" for cause, own in remedies.items()
    )


def _with_capitals(template: str) -> str:
    """Turn `{log}` into LOG, and `{runs:count run}` into "N runs"."""
    text = ""
    for words, name, spec, _ in Formatter().parse(template.replace("}{", "} {")):
        noun = (spec or "").partition("count ")[2]
        text += words + (f"N {noun}s" if noun else (name or "").upper())
    return text


def _as_markdown(words: str) -> str:
    """Escape what Markdown would act on, outside the spans of code."""
    parts = _CODE.split(words)
    parts[::2] = (
        re.sub(r"[\\*\[]|(?<![^\W_])_", r"\\\g<0>", each).replace("<", "&lt;") for each in parts[::2]
    )
    return "".join(parts)
