"""The arithmetic of the diagnosis, on times that are given."""

import numpy as np
import pytest

from trainmark.analysis.cell import RunRow
from trainmark.analysis.measured_cell import MeasuredCell, StepPart
from trainmark.analysis.scaling.diagnosis import diagnose
from trainmark.extract.result import RunDetail
from trainmark.report.sentences.diagnosis import diagnosis_text
from trainmark.schema.run import Run
from trainmark.schema.status import Status
from trainmark.train.backends.shared.step_parts import StepParts, bus_bandwidth, split_step


def rounds(*each):
    return [{name.replace("_", " "): np.array(ms, float) for name, ms in one.items()} for one in each]


def test_a_step_is_split_by_what_each_phase_adds():
    usual = {"whole": [50, 50, 49], "alone": [20, 35, 21], "constant": [15, 30, 16]}
    disturbed = {name: [10 * ms for ms in times] for name, times in usual.items()}
    assert split_step(rounds(usual, disturbed, usual)) == StepParts(
        input=5, compute=16, communication=15, waiting=14, ranks=[20, 35, 21], slowest_rank=1
    )


@pytest.mark.parametrize(
    ("alone", "named"),
    [([[20, 26], [20, 26]], 1), ([[20, 24], [20, 24]], None), ([[1, 2.5], [1, 2.5]], None),
     ([[20, 60], [20, 21]], None)],
)  # fmt: skip
def test_a_rank_is_named_only_if_it_lags_clearly_in_every_round(alone, named):
    assert split_step(rounds(*({"whole": [70, 70], "alone": ms} for ms in alone))).slowest_rank == named


def test_replicas_of_one_process_lead_by_as_much_as_they_do_alone():
    parts = split_step(rounds({"whole": [45], "alone": [40], "replica_0": [10], "replica_1": [36]}))
    assert (parts.ranks, parts.compute, parts.waiting, parts.communication) == ([14, 40], 14, 26, 5)


def test_one_worker_does_not_communicate():
    assert split_step(rounds({"whole": [12], "alone": [10]})).communication == 0


def test_bus_bandwidth_counts_what_a_ring_sends():
    assert bus_bandwidth(10**9, 500, 4) == 3


@pytest.fixture
def diagnosed(entries):
    """Takes the milliseconds of input, compute, communication and waiting on one worker and on two."""

    def run(batch, *steps):
        planned = entries(f"model: mnist_mlp, workers: [1, 2], profile: breakdown, {batch}")
        cells = []
        for entry, parts in zip(planned, steps, strict=True):
            settings = entry.spec.settings
            values = {f"{cause}_time": ms for cause, ms in zip(StepPart, parts, strict=True)}
            values["throughput"] = 1000 * settings.workers * settings.batch_size / sum(parts)
            detail = RunDetail("b", entry.id, repeat=1, status=Status.OK, record=Run(Status.OK))
            rows = [RunRow(1, Status.OK, name, value) for name, value in values.items()]
            cells.append(MeasuredCell("b", entry.id, rows, entry, [detail]))
        cells[1].diagnosis = diagnose(cells[1], cells[0])
        return cells[1].diagnosis, diagnosis_text(cells[1])

    return run


def test_lost_efficiency_is_shared_out_by_growth(diagnosed):
    found, text = diagnosed("batch_size: 8", (10, 50, 0, 0), (10, 60, 25, 5))
    assert found.lost == pytest.approx({"input": 0, "compute": 10, "communication": 25, "waiting": 5})
    assert text.startswith("Of the 40 points of efficiency that are lost, 25 go to communication.")


def test_under_strong_scaling_a_part_that_does_not_shrink_has_grown(diagnosed):
    found, _ = diagnosed("global_batch_size: 8", (20, 80, 0, 0), (20, 40, 0, 0))
    assert (found.bottleneck, found.lost["input"]) == (StepPart.INPUT, pytest.approx(100 / 6))


def test_a_small_loss_blames_only_a_large_part(diagnosed):
    assert diagnosed("batch_size: 8", (30, 70, 0, 0), (30, 70, 2, 0))[1].startswith("29% of a step goes to")
    found, text = diagnosed("batch_size: 8", (2, 94, 0, 0), (2, 94, 4, 0))
    assert (found.bottleneck, text) == (None, "Compute takes 94% of a step.")
