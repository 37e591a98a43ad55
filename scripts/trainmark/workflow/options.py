"""Reads Snakemake's command line."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trainmark.common.errors import UserError
from trainmark.common.files import workflow_root


@dataclass(frozen=True)
class Options:
    config_file: Path
    overrides: dict[str, str]
    rerun: str


def default_config() -> Path:
    own = Path("config.yaml")
    return own if own.exists() else workflow_root() / "config.yaml"


def read_options(workflow: Any) -> Options:
    files = list(dict.fromkeys(map(Path, workflow.overwrite_configfiles or [])))
    if len(files) > 1:
        raise UserError("give one --configfile: config files are not merged.")
    # The arguments as typed: Snakemake's own reading would make 1.1 of tag=1.10.
    overrides = dict(argument.split("=", 1) for argument in workflow.config_settings.config_args or [])
    return Options(
        config_file=_short(files[0]) if files else default_config(),
        rerun=overrides.pop("rerun", ""),
        overrides=overrides,
    )


def refuse_no_hooks(workflow: Any) -> None:
    if workflow.execution_settings and workflow.execution_settings.no_hooks:
        raise UserError("the workflow starts and ends its runs in hooks. Leave out --no-hooks.")


def is_forced(workflow: Any) -> bool:
    dag = workflow.dag_settings
    return bool(dag.forceall or dag.forcerun or dag.forcetargets)


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
