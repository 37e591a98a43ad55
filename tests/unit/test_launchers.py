"""A launcher's declaration agrees with the processes that its module gives."""

import pytest

from trainmark.launch.launchers import launch_for
from trainmark.launch.node import local_context
from trainmark.messages.plan import SkipMessage
from trainmark.plan.schedule.pairing import why_no_turns
from trainmark.schema import catalog
from trainmark.schema.launchers import COMMAND_LAUNCHERS, STRATEGY_LAUNCHERS, launcher_of


def test_the_strategies_name_exactly_the_declared_launchers():
    assert {strategy.launcher for strategy in catalog.STRATEGIES.values()} == STRATEGY_LAUNCHERS.keys()


@pytest.mark.parametrize(
    "keys",
    [f"command: train, launcher: {name}" for name in COMMAND_LAUNCHERS]
    + [f"model: mnist_mlp, strategy: {name}" for name in ("mirrored", "horovod", "horovod_elastic")],
)
def test_a_launcher_that_starts_ranks_gives_a_process_for_each_worker(entries, keys):
    (cell,) = entries(f"device: cpu, workers: 2, {keys}")
    with launch_for(local_context(cell.spec, 1)[0]) as launch:
        assert len(launch.processes) == (2 if launcher_of(cell.spec.settings).starts_ranks else 1)
        assert bool(launch.command) == keys.startswith("command")


def test_a_launcher_that_cannot_pair_is_named_by_its_strategy(entries):
    ranks, servers = entries("model: mnist_mlp, strategy: [multi_worker, parameter_server]")
    assert why_no_turns(ranks.spec) is None
    assert why_no_turns(servers.spec).fields == {"name": "parameter_server"}


@pytest.mark.parametrize(("package", "is_missing"), [("pytest", False), ("no-such-package", True)])
def test_a_cell_is_skipped_without_the_package_of_its_launcher(entries, monkeypatch, package, is_missing):
    monkeypatch.setitem(COMMAND_LAUNCHERS, "srun", COMMAND_LAUNCHERS["srun"]._replace(package=package))
    (cell,) = entries("device: cpu, command: train, launcher: srun")
    assert SkipMessage.LAUNCHER_PACKAGE_MISSING.matches(cell.skip_reason) == is_missing
