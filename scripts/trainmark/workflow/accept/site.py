"""Reads what an acceptance takes from a config: the hosts, and how a program is started on them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from trainmark.config.keys import Axes, Config
from trainmark.config.source import ConfigProblem, Source, read_source
from trainmark.config.validation import validate

# The other defaults describe the user's own benchmarks.
_DEFAULTS = ("device", "threads", "env", "setup", "environment", "timeout", "other_load")
_ANY_BENCHMARK = [{"name": "accept"}]


@dataclass(frozen=True)
class Site:
    # It has only the keys that apply to an acceptance.
    source: Source
    config: Config

    @property
    def device(self) -> str:
        return str(next(iter(self.config.defaults.device), "auto"))

    @property
    def account(self) -> str:
        """Slurm's account. The other resources are sized for a run of the user's."""
        return str(self.config.defaults.resources.get("slurm_account", ""))

    def with_benchmark(self, keys: dict[str, Any]) -> tuple[Source, Config]:
        """Return the config with this one benchmark. A timeout among the defaults replaces its own."""
        if "timeout" in self.config.defaults.model_fields_set:
            keys = {name: value for name, value in keys.items() if name != "timeout"}
        source = replace(self.source, data=self.source.data | {"benchmarks": [keys]})
        return source, validate(source)


def read_site(file: Path | None) -> Site:
    """Check the whole file, which needs no benchmarks, and keep what applies."""
    source = read_source(file) if file else Source(Path("the acceptance"), {})
    has_benchmarks = "benchmarks" in source.data
    source.data.setdefault("benchmarks", _ANY_BENCHMARK)
    config = validate(source)
    if problems := _problems(config, has_benchmarks):
        raise source.refuse(problems)
    defaults = source.data.get("defaults", {})
    source.data = {
        "defaults": {name: defaults[name] for name in _DEFAULTS if name in defaults},
        "environments": source.data.get("environments", {}),
        "repeats": "1",
        # Load that slows a node down is a fault like any other. Fresh runs beside peers tell it from noise.
        "other_load": source.data.get("other_load", "100%"),
    }
    source.positions = {place: at for place, at in source.positions.items() if place[0] != "benchmarks"}
    return Site(source, config)


def _problems(config: Config, has_benchmarks: bool) -> list[ConfigProblem]:
    defaults = config.defaults
    problems = [
        ConfigProblem(("defaults", name), "an acceptance takes one value here. Give one for each call")
        for name in _DEFAULTS
        if name in Axes.model_fields and len(getattr(defaults, name)) > 1
    ]
    if has_benchmarks:
        return problems
    taken = (*_DEFAULTS, "resources")
    # In a file that is there only for the acceptance, these would be left out against the user's wish.
    problems += [
        ConfigProblem(("defaults", name), f"an acceptance takes only {', '.join(taken)}. Remove it")
        for name in sorted(defaults.model_fields_set - set(taken))
    ]
    if config.environments and not defaults.environment:
        remedy = f"Add: defaults: {{environment: {next(iter(config.environments))}}}"
        problems.append(ConfigProblem(("environments",), f"nothing names one of these. {remedy}"))
    return problems
