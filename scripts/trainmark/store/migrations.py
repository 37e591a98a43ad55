"""All that it takes to open the results of earlier releases, and to find them under their configs.

- An id is a hash, so the settings are spelt for it as they always were: `stored_form`, `with_env_as_hashed`.
- Where the same config now means another measurement, stored cells keep the former one: `former_reading`.
- Where only the label of an id has changed, the cell's folder gets a new name: `former_folders`.
- A record that lacks what later releases store is completed as it is read: `current_run`.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from trainmark.messages.launch import RunMessage
from trainmark.messages.migration import MigrationMessage
from trainmark.schema.diagnostic import Diagnostic
from trainmark.schema.files import RESULTS, SCRATCH, STORED_PLAN
from trainmark.schema.metric import Metric
from trainmark.schema.run import Run
from trainmark.schema.settings import Fault, LogSettings, Settings, TrainingSettings
from trainmark.schema.settings_data import to_stored
from trainmark.schema.spec import Spec
from trainmark.store.cell_label import id_without_secrets
from trainmark.store.privacy import is_private, make_private
from trainmark.system import placeholders
from trainmark.system.file_contents import digest
from trainmark.system.secrets import secret_env
from trainmark.system.secrets.cell_secrets import secrets_of
from trainmark.system.secrets.masking import secret_values

# The fields that stored files and ids have even at their defaults. A new setting is never added here.
_SPELT_OUT: dict[type, tuple[str, ...]] = {
    TrainingSettings: (
        "workers", "seed", "batch_size", "dataset", "mode", "strategy", "precision", "fp16_allreduce",
        "warmup",
    ),
    LogSettings: ("logs", "params"),
    Settings: ("workers", "seed"),
    Fault: ("step",),
    # A stored metric that lacks this key comes from a release in which `reduce` had one default for all.
    Metric: ("reduce_is_default",),
}  # fmt: skip
# The variables that enter an id by their short hash. This decides nothing about what is stored or shown.
_HASHED_NAME = re.compile(
    r"(^|_)(\w*TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|CREDENTIALS?|(API)?KEY|AUTH)(_|$)|^TF_VAR_", re.I
)
_UNHASHED_VALUE = re.compile(r"[-\d.]{0,6}|true|false", re.I)
_HASHED_VALUE = re.compile(r"://[^/\s:]*:[^/\s]+@")
_FIRST_SWITCHES = ("onednn", "thread_pools", "pinning", "horovod_cycle")
_FIRST_SAMPLE_SECONDS = 0.1
_METADATA = Path(".snakemake/metadata")
# Where Snakemake and our jobs have noted the ids of the cells that they ran.
_NOTES = [_METADATA, Path(".snakemake/log"), Path(".snakemake/slurm_logs"), SCRATCH]


# How settings are spelt in files and ids


def stored_form(record: object) -> dict[str, Any]:
    """Return settings, or a metric, as the stored files have them."""
    return to_stored(record, _spelt_out)


def _spelt_out(record: object) -> tuple[str, ...]:
    names = next((_SPELT_OUT[kind] for kind in type(record).__mro__ if kind in _SPELT_OUT), ())
    return (*names, "tf32") if isinstance(record, TrainingSettings) and record.on_gpu else names


def with_env_as_hashed(settings: Settings) -> Settings:
    """Return the settings from which an id is made. They are not fit to run."""
    if not settings.env:
        return settings
    env, fillable = dict(settings.env), placeholders.fillable(settings)
    for name, value in settings.env.items():
        is_hashed = (
            _HASHED_NAME.search(name) and not _UNHASHED_VALUE.fullmatch(value)
        ) or _HASHED_VALUE.search(value)
        is_template = placeholders.names_in(value) & set(fillable) and not secret_values({name: value})
        if is_hashed and not is_template and not secret_env.is_hidden(value):
            env[name] = secret_env.stand_in(name, value, fillable)
    return replace(settings, env=env)


def comparable_form(settings: Settings) -> dict[str, Any]:
    """Return settings in a form that is the same whichever release stored them, or if none has yet."""
    hidden, fillable = with_env_as_hashed(settings), placeholders.fillable(settings)
    secrets = {name: value for name, value in hidden.env.items() if secret_env.is_secret(name, value)}
    env = hidden.env | {name: secret_env.stand_in(name, value, fillable) for name, value in secrets.items()}
    return to_stored(replace(hidden, env=env) if secrets else hidden)


# Configs that meant something else


class FormerReading(NamedTuple):
    """What earlier releases made of a point of the grid."""

    point: dict[str, Any]
    # None where the former reading measures the same.
    notice: Diagnostic | None = None
    # Whether it holds only for a command that does not call `trainmark.timed`.
    needs_untimed: bool = False


def former_reading(point: dict[str, Any]) -> FormerReading | None:
    """Return the settings that earlier releases made of this point, or None if they are the same."""
    switches = point.get("tuning") or {}
    if switches.keys() >= set(_FIRST_SWITCHES) and not any(switches.values()):
        notice = MigrationMessage.KEPT_ALL_SWITCHES_OFF(switches=list(_FIRST_SWITCHES))
        return FormerReading(point | {"tuning": False}, notice)
    # The timing of `defaults` reached only a command whose text showed a call of `trainmark.timed`.
    if inherited := point.get("inherited_timing"):
        own = {key: value for key, value in point.items() if key not in (*inherited, "inherited_timing")}
        timing = {key: point[key] for key in inherited if key in point}
        return FormerReading(own | {"timing_outside_id": timing}, needs_untimed=True)
    return None


def is_of_an_earlier_release(stored_run: Collection[str]) -> bool:
    """Tell it by the keys of a run.json. Every later release stores a diagnostic, if only a null."""
    return "diagnostic" not in stored_run


def family_of(settings: Settings) -> str:
    """Return what the results of one point share, under every tag and at every size that a search tries."""
    return digest(comparable_form(replace(settings, tag="", batch_size=0, paired=False)))


# Runs


def current_run(run: Run, stored_keys: Collection[str]) -> Run:
    """Complete a run that an earlier release stored, and drop what it may have measured wrongly."""
    # Releases that stored no `session` could miscount the memory of a command with child processes.
    is_command = not run.tuning and "trainmark/train/__main__.py" not in run.command
    if "session" not in stored_keys and is_command and (run.wall_time or 0) >= _FIRST_SAMPLE_SECONDS:
        run = replace(run, cpu_memory_peak=None)
    return _with_diagnostic(run) if run.reason and not run.diagnostic else run


def _with_diagnostic(run: Run) -> Run:
    """Give a run the diagnostic that its reason describes."""
    cause, _, remedy = run.reason.partition(". ")
    names_no_cause = remedy == "See the end of its log"
    code = RunMessage.CRASHED_WITHOUT_EXCEPTION.code if names_no_cause else "earlier_release"
    fields, limits = {}, run.limits
    if advised := re.search(r"[Rr]aise (timeout|stall_timeout|log_limit|runtime)\b", run.reason):
        fields["limit"] = advised[1]
        # The first releases stored a time limit only in the reason.
        if seconds := re.match(r"(?:still running after|no output for) ([\d.e+]+) s", run.reason):
            limits = {advised[1]: float(seconds[1])} | limits
    return replace(run, diagnostic=Diagnostic(code, cause, remedy, fields), limits=limits)


# Folders with a secret in their names


def former_folders(stored: Collection[Spec]) -> dict[Path, Path]:
    """Map the folder of today's id to the one in which a cell still lies, under an id with a secret."""
    present = {spec.cell for spec in stored}
    return {
        RESULTS / cell: RESULTS / spec.cell
        for spec in stored
        if (cell := id_without_secrets(spec)) not in present
    }


def protect_secrets(root: Path, stored: Collection[Spec]) -> None:
    """Close the stored cells that hold a secret to other users, and take it out of their folders' names.

    Each step can be done again, and the renaming comes last, so an interruption loses nothing.
    """
    for spec in stored:
        if secrets_of(spec.settings) and not is_private(folder := root / RESULTS / spec.cell):
            make_private(root / STORED_PLAN)
            for path in [*folder.rglob("*"), folder]:
                if not path.is_symlink():
                    make_private(path)
    if moves := former_folders(stored):
        _protect_notes(root, {former.name: folder.name for folder, former in moves.items()})
    for folder, former in moves.items():
        (root / former).rename(root / folder)


def _protect_notes(root: Path, new_ids: dict[str, str]) -> None:
    """Close the logs that mention a former id, and rename those that are named after one."""
    former = re.compile("|".join(map(re.escape, new_ids)))
    # In reverse, a folder comes after all that is in it.
    for path in sorted((path for notes in _NOTES for path in (root / notes).rglob("*")), reverse=True):
        with suppress(OSError):
            if path.is_file() and former.search(text := path.read_text(errors="replace")):
                make_private(path)
                # Snakemake's record of one of our markers, which are gone. Its name has the id in Base64.
                if path.is_relative_to(root / _METADATA) and "trainmark.launch" in text:
                    path.unlink()
            if former.search(path.name):
                path.rename(path.with_name(former.sub(lambda found: new_ids[found[0]], path.name)))
