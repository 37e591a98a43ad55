"""`trainmark accept`."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from trainmark.config.hosts import parse_hosts
from trainmark.config.values import parse_seconds
from trainmark.messages.errors import UserError
from trainmark.schema.files import EXCLUDE_TXT, INDEX_HTML, NODES_CSV
from trainmark.system.node_sets import expand_nodes
from trainmark.workflow.command_line import program

if TYPE_CHECKING:
    from trainmark.workflow.scratch import Conclusion

_SHORTEST_SECONDS = 0.01
# Slurm's time limit for the job. A longer `--seconds` adds this many minutes for each second.
_JOB_MINUTES, _MINUTES_PER_SECOND = 120, 3
_WHICH_NODES = (
    "say which nodes to test: --hosts h1,h2 for machines with ssh, or --partition NAME or --nodelist n[1-4] "
    "under Slurm. Inside an allocation of salloc or sbatch, its nodes are taken."
)

EXIT_STATUSES = {
    0: "Every node was tested, and none is bad.",
    1: "A node is bad, or a link between two good nodes is.",
    2: "Something could not be judged, or the test could not start or did not finish.",
}


@contextmanager
def _naming_earlier_verdicts() -> Iterator[None]:
    """Say with an error that the verdicts in the folder are not those of this call."""

    def written() -> int | None:
        return NODES_CSV.stat().st_mtime_ns if os.access(NODES_CSV, os.F_OK) else None

    before = written()
    try:
        yield
    except UserError as error:
        if before is None or written() != before:
            raise
        raise UserError(
            f"{error}\n{NODES_CSV} and {EXCLUDE_TXT} are still those of the earlier acceptance."
        ) from None


@_naming_earlier_verdicts()
def accept(
    file: Annotated[
        Path | None,
        typer.Argument(
            help="An optional config with `hosts`, or with `defaults` such as `env`, `setup` and `device`."
        ),
    ] = None,
    hosts: Annotated[
        str | None,
        typer.Option(help="Test these ssh hosts: names such as `h1,h[4-8]`, or the path of a hostfile."),
    ] = None,
    partition: Annotated[
        str | None, typer.Option(metavar="NAME", help="Test all nodes of this Slurm partition, in one job.")
    ] = None,
    nodelist: Annotated[
        str | None, typer.Option(metavar="NODES", help="Test these Slurm nodes, such as `n[1-4]`.")
    ] = None,
    profile: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Take the partition and account from this Snakemake profile."),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Probe at most this many nodes or pairs at once, to spare the shared folder and the "
            "network. By default, all at once.",
        ),
    ] = None,
    seconds: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION",
            help="How long each probe and training run is timed. Raise it to find a fault that shows "
            "only once a card is hot.",
        ),
    ] = None,
    # These two are for the job that the command submits: what the user typed, and NODE=STATE.
    submitted_as: Annotated[str, typer.Option(hidden=True)] = "",
    withheld: Annotated[list[str] | None, typer.Option(hidden=True)] = None,
) -> None:
    """Test every node of a cluster, and name the bad ones."""
    # pandas would slow down the help.
    from trainmark.workflow.accept.cells import refuse_missing_software
    from trainmark.workflow.accept.session import Request, accept_nodes, own_folder, report_withheld
    from trainmark.workflow.accept.site import read_site
    from trainmark.workflow.slurm.whole_partition import run_on_all_nodes

    with own_folder():
        _check_options({"hosts": hosts, "partition": partition, "nodelist": nodelist, "profile": profile})
        command = submitted_as or shlex.join([*program(), *sys.argv[1:]])
        request = Request(read_site(file), command, jobs=jobs, seconds=_duration(seconds))
        if submitted_as:
            states = {name: state for name, _, state in (each.partition("=") for each in withheld or [])}
            _conclude(accept_nodes(replace(request, withheld=states)))
        asks_slurm = bool(partition or nodelist or profile)
        if named := _parsed(hosts) if hosts else [] if asks_slurm else request.site.config.hosts:
            _conclude(accept_nodes(replace(request, hosts=named)))
        if "SLURM_JOB_ID" in os.environ:
            _conclude(accept_nodes(replace(request, only=expand_nodes(nodelist or ""))))
        if not asks_slurm:
            raise UserError(_WHICH_NODES)
        refuse_missing_software(request.site)

    def in_the_job(states: dict[str, str]) -> list[str]:
        words = ["accept", f"--submitted-as={request.command}", *([f"--jobs={jobs}"] if jobs else [])]
        words += [f"--seconds={seconds}"] if seconds else []
        words += [f"--withheld={name}={state}" for name, state in states.items()]
        return [*words, str(file.absolute())] if file else words

    outcome = run_on_all_nodes(
        in_the_job,
        profile=profile,
        partition=partition or "",
        nodelist=nodelist or "",
        account=request.site.account,
        minutes=_JOB_MINUTES + round(_MINUTES_PER_SECOND * request.seconds),
    )
    if outcome.exit_status is not None:
        raise typer.Exit(outcome.exit_status)
    with own_folder():
        _conclude(report_withheld(replace(request, withheld=outcome.unavailable)))


def _check_options(options: dict[str, str | Path | None]) -> None:
    given = [name for name, value in options.items() if value is not None]
    for name in given:
        if not str(options[name]).strip():
            raise UserError(
                f"--{name} is empty, perhaps because a shell variable is not set. Give it a value."
            )
    if "hosts" in given and given[1:]:
        raise UserError(f"--hosts is for ssh, and --{given[1]} for Slurm. Give only one of them.")
    if "SLURM_JOB_ID" in os.environ and (
        submits := [name for name in given if name in ("partition", "profile")]
    ):
        raise UserError(
            f"--{submits[0]} submits a job, which could wait for ever for the nodes of this allocation. "
            "Leave it out to test those, or leave the allocation first."
        )


def _parsed(hosts: str) -> list[str]:
    try:
        return parse_hosts(hosts)
    except ValueError as error:
        raise UserError(f"--hosts: {error}.") from None


def _duration(seconds: str | None) -> float:
    """Return 0 if it is not given."""
    try:
        value = 0.0 if seconds is None else parse_seconds(seconds)
    except ValueError as error:
        raise UserError(f"--seconds: {error}.") from None
    if seconds is not None and value < _SHORTEST_SECONDS:
        raise UserError(f"--seconds: give at least {_SHORTEST_SECONDS:g}.")
    return value


def _conclude(conclusion: "Conclusion") -> NoReturn:
    print(f"\n{conclusion.text}\nReport: {INDEX_HTML.absolute()}")
    raise typer.Exit(conclusion.exit_status)
