"""Reads what the user asked of Snakemake, from the settings of its `workflow` object."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from snakemake_logger_plugin_trainmark import holds_back_text
from trainmark.config.keys import Config
from trainmark.config.source import Source, module_source, read_source
from trainmark.config.validation import OVERRIDABLE, read_config
from trainmark.messages.errors import UserError
from trainmark.plan import target
from trainmark.schema.files import REPORT_OUTPUTS
from trainmark.system.folders import workflow_root
from trainmark.system.terminal import exit_on_user_error
from trainmark.workflow.command_line import to_measure_again, typed_command
from trainmark.workflow.pool import choose_target
from trainmark.workflow.snakemake_internals import default_resources


@dataclass(frozen=True)
class Options:
    source: Source
    config: Config
    rerun: str
    # For advice. Empty for a module, whose main workflow may have been given secrets.
    command: str


def default_config() -> Path:
    own = Path("config.yaml")
    return own if own.exists() else workflow_root() / "config.yaml"


def refuse_prefix(outputs: Iterable[str]) -> None:
    """Refuse a module whose `prefix` has moved the outputs of the rule that writes the report."""
    with exit_on_user_error():
        if set(map(Path, outputs)) != set(REPORT_OUTPUTS):
            raise UserError(
                "the module writes results/ and reports/ in the working directory. Remove its prefix."
            )


def read_options(workflow: Any, module_config: Mapping[str, Any], is_module: bool) -> Options:
    # The arguments as typed: Snakemake's own reading would make 1.1 of tag=1.10.
    overrides = dict(argument.split("=", 1) for argument in workflow.config_settings.config_args or [])
    rerun = overrides.pop("rerun", "")
    if is_module:
        if not module_config:
            raise UserError('the module has no config. Give it one, as in: config: config["trainmark"]')
        # The other keys on the command line are those of the main workflow.
        overrides = {key: value for key, value in overrides.items() if key in OVERRIDABLE}
        source = module_source(
            {key: each for key, each in module_config.items() if key != "rerun" or not rerun}
        )
    else:
        files = list(dict.fromkeys(map(Path, workflow.overwrite_configfiles or [])))
        if len(files) > 1:
            raise UserError("give one --configfile: config files are not merged.")
        source = read_source(_short(files[0]) if files else default_config())
    command = "" if is_module else to_measure_again(typed_command(), overrides)
    return Options(source, read_config(source, overrides), rerun, command)


def read_target(workflow: Any, config: Config) -> target.Target:
    defaults = {name: each.raw for name, each in default_resources(workflow).items()}
    # A dry run has an executor of its own, so there the profile is known by its resource.
    is_cluster = workflow.non_local_exec or (workflow.dryrun and target.DEVICE_RESOURCE in defaults)
    return choose_target(config, target.cluster(defaults) if is_cluster else None)


def uses_slurm_plugin(workflow: Any) -> bool:
    return not workflow.dryrun and workflow.executor_plugin.name == "slurm"


def wants_our_progress(workflow: Any) -> bool:
    """Tell whether `--logger trainmark` was given, and nothing that asks for Snakemake's own text."""
    settings = workflow.output_settings
    return "trainmark" in settings.log_handler_settings and holds_back_text(settings)


def refuse_no_hooks(workflow: Any) -> None:
    if workflow.execution_settings and workflow.execution_settings.no_hooks:
        raise UserError("the workflow starts and ends its runs in hooks. Leave out --no-hooks.")


def wants_the_whole_graph(workflow: Any) -> bool:
    dag = workflow.dag_settings
    # `snakemake --report` shows the outputs of the jobs that lead to its target, and runs none of them.
    return bool(dag.forceall or dag.forcerun or dag.forcetargets or wants_snakemakes_report())


def wants_snakemakes_report() -> bool:
    return any(argument.partition("=")[0] in ("--report", "--reporter") for argument in sys.argv)


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
