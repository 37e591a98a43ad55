"""Reads the task files of dl_benchmark. Nothing in them is evaluated, apart from the command when it runs."""

import ast
import configparser
import os
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from trainmark.messages.errors import UserError, suggest
from trainmark.schema.metric import Metric
from trainmark.store.text import NotText, decode

WORKERS_VARIABLE = "DEEPLEARNING_WORKERS_COUNT"
_LISTS = ("metrics", "patterns", "compute_method")
_METHODS = ("average", "last", "total", "p50", "p90", "average_aggregate")
_SPELLINGS = {
    "gpus": r"(?:num[-_])?gpus",
    "epochs": r"(?:num[-_])?epochs",
    "kvstore": r"kv[-_]?store",
    "dtype": "dtype",
}


class NoSuchFlag(UserError):
    """The command of a task lacks the flag that was to be rewritten."""


@dataclass(frozen=True)
class Task:
    name: str
    command: str
    gpus: int
    metrics: dict[str, Metric]

    def with_gpus(self, command: str, count: int) -> str:
        """Rewrite `--gpus` to a count. A list of devices is kept if the count is the task's own."""
        flag = _flag("gpus", r"\d+(?:(?:, ?| +)\d+(?![\w>]))*,?")
        values = [match["value"] for match in flag.finditer(command)]
        if any(not value.isdecimal() or (value == "0" and self.gpus == 1) for value in values):
            if count != self.gpus:
                raise UserError(
                    f"task {self.name} lists the devices {values[0]} for num_gpus = {self.gpus}, which "
                    f"contradicts {count} GPUs. Edit the task, or ask for {self.gpus}"
                )
            return command
        if not values and count != self.gpus:
            raise NoSuchFlag(f"the command of task {self.name} has no --gpus to rewrite")
        return flag.sub(rf"\g<flag>{count}" if count else "", command)

    def with_flag(self, command: str, name: str, value: object) -> str:
        flag = _flag(name, r"[\w.]+")
        if not flag.search(command):
            raise NoSuchFlag(f"the command of task {self.name} has no --{name} to rewrite")
        return flag.sub(lambda match: f"{match['flag']}{value}", command)


def _flag(name: str, value: str) -> re.Pattern[str]:
    quoted = rf"""(?P<quote>["']?)(?P<value>{value})(?P=quote)"""
    return re.compile(rf"(?P<flag>\s--{_SPELLINGS[name]}(?:=|\s+)){quoted}(?![\w,.-])")


def read_tasks(path: Path, wanted: list[str], env: Mapping[str, str] = os.environ) -> list[Task]:
    """Return the tasks that `wanted` chooses by name, glob or `all`. The others may have mistakes."""
    sections = _read_sections(path)
    names = [name for name, section in sections.items() if section.get("command_to_execute", "").strip()]
    if not names:
        raise UserError(f"{path} has no task. Give a section a command_to_execute")
    chosen: list[str] = []
    for pattern in wanted:
        found = (
            [pattern]
            if pattern in names
            else [n for n in names if pattern == "all" or fnmatchcase(n, pattern)]
        )
        if not found:
            lack = "has no command, and so is no task" if pattern in sections else "is no task"
            raise UserError(f"'{pattern}' {lack} of {path}. {suggest(pattern, names)}")
        chosen += found
    try:
        return [_task(name := each, sections[each], env) for each in dict.fromkeys(chosen)]
    except ValueError as error:
        raise UserError(f"{path}, section [{name}]: {error}") from None


def _read_sections(path: Path) -> dict[str, Mapping[str, str]]:
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(re.sub(r"\r\n?", "\n", decode(path.read_bytes())), str(path))
    except OSError as error:
        raise UserError(
            f"cannot read the task file {path}: {error.strerror}. Paths start at {Path.cwd()}"
        ) from None
    except NotText as error:
        raise UserError(f"{path} {error}") from None
    except configparser.Error as error:
        raise UserError(f"{path} is not a valid task file: {' '.join(str(error).split())[:300]}") from None
    return {name.strip(): parser[name] for name in parser.sections()}


def _task(name: str, section: Mapping[str, str], env: Mapping[str, str]) -> Task:
    lists = [_list(key, section.get(key, "[]")) for key in _LISTS]
    if len({len(each) for each in lists}) > 1:
        lengths = ", ".join(f"{key} has {len(each)}" for key, each in zip(_LISTS, lists, strict=True))
        raise ValueError(f"the lists differ in length ({lengths}). Give each metric a pattern and a method")
    if twice := [metric for metric in lists[0] if lists[0].count(metric) > 1]:
        raise ValueError(f"the metric '{twice[0]}' is listed twice. Rename one")
    workers = _whole_number(WORKERS_VARIABLE, env[WORKERS_VARIABLE], 1) if env.get(WORKERS_VARIABLE) else None
    metrics = {
        key: _metric(key, pattern, method, workers) for key, pattern, method in zip(*lists, strict=True)
    }
    if re.search("[\0\u00a0]", command := section["command_to_execute"].strip()):
        raise ValueError("the command holds a NUL character or a no-break space. Type it again")
    return Task(name, command, _whole_number("num_gpus", section.get("num_gpus") or "0", 0), metrics)


def _metric(name: str, pattern: str, method: str, workers: int | None) -> Metric:
    from pydantic import ValidationError  # slow to import, and only planning needs it

    from trainmark.config.metrics.keys import MetricKeys

    if (method := method.strip().lower()) not in _METHODS:
        raise ValueError(f"'{method}' is no compute_method. {suggest(method, _METHODS)}")
    keys: dict[str, object] = {"reduce": method.removesuffix("_aggregate")}
    if method == "average_aggregate" or (workers and method == "total"):
        # These methods do their own sums over workers, from all ranks' lines together.
        keys |= {"scale": (workers or 1) ** (-1 if method == "total" else 1), "across_ranks": "pool"}
    try:
        return MetricKeys.model_validate({"pattern": pattern, **keys}).metric(name).changed(of_task=True)
    except ValidationError as refusal:
        raise ValueError(f"the pattern of {name}: {refusal.errors()[0]['ctx']['error']}") from None


def _list(key: str, text: str) -> list[str]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about escapes such as \d
            value = ast.literal_eval(text or "[]")
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        value = None
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise ValueError(f"{key} is not a list of texts in straight quotes, such as ['a', 'b']")
    return list(value)


def _whole_number(name: str, text: str, least: int) -> int:
    if not (digits := text.strip(" '\"")).isdecimal() or int(digits) < least:
        raise ValueError(f"{name} is '{text}', and must be a whole number from {least}")
    return int(digits)
