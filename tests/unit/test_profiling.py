"""From a profiler's events to a stored profile."""

import json
from dataclasses import asdict
from pathlib import Path

import pytest

from trainmark.extract.runs.profile import read_profile
from trainmark.launch.profiled_steps import ProfiledSteps
from trainmark.schema.profile import PROFILE_FILE, Obstacle, Phase, StepProfile
from trainmark.store import Located
from trainmark.train.profiling import timeline
from trainmark.train.profiling.timeline import BLOCK_BEGINS, BLOCK_ENDS, LEFT_OUT, MODEL_CALL, Event

BACKWARD = "autograd::engine::evaluate_function: MmBackward0"
UPDATE = "Optimizer.step#SGD.step"
MS = 1_000_000


def event(name, start, end=None, **facts):
    is_range = name.startswith(("trainmark", "Optimizer", "gloo"))
    return Event(name, (1000 + start) * MS, (1000 + (end or start)) * MS, is_range=is_range, **facts)


def split(*events, end):
    """The phases and operators of one step from 0 to `end`."""
    profile = timeline.step_profile([event(BLOCK_BEGINS, 0), *events, event(BLOCK_ENDS, end)])
    return profile.phases, {(each.name, each.phase): each.ms for each in profile.operators}


def test_a_step_is_split_without_its_input_and_what_lies_outside_the_block():
    phases, operators = split(
        event("aten::mm", -9, -2),
        event("aten::stack", 1, 4),
        event(f"{LEFT_OUT}{5 * MS}", 5),
        event("aten::copy_", 5, 6),
        event(MODEL_CALL, 7, 17),
        event("aten::linear", 10, 16),
        event("aten::mm", 11, 15),
        event("aten::mse_loss", 18, 19),
        event("Optimizer.zero_grad#SGD.zero_grad", 19, 20),
        event(BACKWARD, 21, 30),
        event("aten::mm", 22, 29),
        event(BACKWARD, 31, 33),
        event("aten::norm", 34, 35),
        event(UPDATE, 36, 40),
        end=41,
    )
    assert phases == {"forward": 13, "backward": 12, "optimizer": 5, "other": 6}
    assert operators == {
        ("aten::copy_", "other"): 1,
        ("aten::linear", "forward"): 2,
        ("aten::mm", "forward"): 4,
        ("aten::mse_loss", "forward"): 1,
        ("MmBackward0", "backward"): 4,
        ("aten::mm", "backward"): 7,
        ("aten::norm", "other"): 1,
    }


def test_passes_without_a_module_are_found_in_a_closure_that_accumulates():
    passes = [
        each for at in (1, 11) for each in (event("aten::mm", at, at + 3), event(BACKWARD, at + 4, at + 10))
    ]
    still_open = event(UPDATE, 0)
    assert split(still_open, *passes, end=24)[0] == {"forward": 8, "backward": 12, "optimizer": 3, "other": 1}


def test_a_step_that_holds_time_between_epochs_is_dropped():
    validation = [event("aten::conv2d", 1, 50), event(timeline.STEP_DROPPED, 51)]
    phases, operators = split(*validation, event(timeline.STEP_ENDS, 52), event("aten::mm", 53, 55), end=56)
    assert (phases, operators) == ({"other": 4}, {("aten::mm", "other"): 2})
    assert split(*validation, end=52) == ({}, {})


def test_a_collective_counts_as_far_as_no_arithmetic_hides_it():
    events = [event(BACKWARD, 0, 10), event("aten::mm", 0, 10), event("gloo:all_reduce", 4, 16, thread=3)]
    assert split(*events, end=17)[0] == {"backward": 10, "communication": 6, "other": 1}


def test_kernels_count_for_the_operator_and_phase_that_launched_them():
    phases, operators = split(
        event("aten::mm", 1, 2, number=1),
        event(BACKWARD, 2, 3, thread=2, number=2),
        event("aten::mul", 2, 3, thread=2, number=3),
        event("c10d::allreduce_", 3, 4, thread=2, number=4),
        event("gemm", 1, 10, on_device=True, number=1),
        event("elementwise", 10, 15, on_device=True, number=3),
        event("ncclDevKernel_AllReduce", 12, 19, on_device=True, number=4),
        end=20,
    )
    assert phases == {"forward": 9, "backward": 5, "communication": 4, "other": 2}
    assert operators == {("aten::mm", "forward"): 9, ("aten::mul", "backward"): 5}


@pytest.mark.parametrize(
    ("step_seconds", "cycle", "steps"),
    [(0.02, 1, [6] * 4), (0.001, 1, [11] * 4), (0.02, 3, [7] * 4), (2, 4, [5] * 2), (0.002, 1000, [11] * 4)],
)
def test_blocks_are_whole_cycles_after_one_step_to_lead_in(step_seconds, cycle, steps):
    blocks, orders = ProfiledSteps(Path()), []
    while order := blocks.next_order(step_seconds, cycle):
        orders.append(order)
        blocks.add([None])
    assert [order["steps"] for order in orders] == steps
    assert [order["profile"] for order in orders] == ["more"] * (len(steps) - 1) + ["last"]


def stored(*profiles):
    blocks = ProfiledSteps(Path())
    blocks.add(json.loads(json.dumps([each and asdict(each) for each in profiles])))
    assert not blocks.next_order(0.02)
    return read_profile(Located(Path(), Path("train.log")))


def test_the_profile_of_the_rank_that_others_wait_for_is_stored():
    fast, slow = (StepProfile(4, {Phase.FORWARD: ms, Phase.COMMUNICATION: 10 - ms}) for ms in (2.0, 9.0))
    assert stored(fast, slow) == slow
    assert stored(None, StepProfile(obstacle=Obstacle.OWN_PROFILER)).obstacle is Obstacle.OWN_PROFILER


@pytest.mark.parametrize(
    "text", ["", "[1]", '{"format_version": 1}', '{"format_version": 1, "phases": {"x": 1}}']
)
def test_a_damaged_profile_counts_as_none(text):
    Path(PROFILE_FILE).write_text(text)
    assert read_profile(Located(Path(), Path("train.log"))) is None
