"""What `trainmark time` plans, when it stops, and what it says, without running anything."""

import math
import random
from pathlib import Path

import pytest

from trainmark.analysis.cell import RunRow
from trainmark.analysis.measured_cell import MeasuredCell
from trainmark.analysis.stats.paired import paired_ratio
from trainmark.analysis.stats.sequential import judge_ratio
from trainmark.analysis.timing import judge_commands
from trainmark.extract.result import RunDetail
from trainmark.launch.placement import place
from trainmark.launch.process import resource_environment
from trainmark.messages.errors import UserError
from trainmark.messages.launch import RunMessage
from trainmark.report.terminal.timing import as_result, summary
from trainmark.schema.columns import STEP_SHAPES_FACT
from trainmark.schema.run import Run
from trainmark.schema.status import Status
from trainmark.store import Store
from trainmark.workflow.timing.commands import Request, plan_commands
from trainmark.workflow.timing.policy import UntilKnown

TRIALS = 1000
CRASH = Status.FAILED, RunMessage.CRASHED(process="it", exit_status="exited", exception="KeyError")
LOAD = Status.INVALID, RunMessage.OTHER_LOAD(percent=60)


def planned(*commands, params=None, **options):
    request = Request([*commands], params or {}, **{"seconds": 2, "within": 0.03, "budget": 300} | options)
    return plan_commands(request, Store(Path("store")))


def judged(*sides, shapes=None):
    """Each side has a number of steps a second, or a status and its cause, for each round."""
    cells = []
    for number, (each, rounds) in enumerate(zip(planned(*["x"] * len(sides)).cells, sides, strict=True)):
        rows, details = [], []
        software = f"{STEP_SHAPES_FACT}={shapes[number] if shapes else '[8]'}"
        for repeat, outcome in enumerate(rounds, start=1):
            status, cause = outcome if isinstance(outcome, tuple) else (Status.OK, None)
            numbers = () if cause else ("steps_per_second", outcome, "steps/s")
            rows.append(RunRow(repeat, status, *numbers, software=software))
            record = Run(status, session=f"round {repeat}")
            details.append(RunDetail("time", each.id, repeat, status, cause, record, log_tail="last words"))
        cells.append(MeasuredCell("time", each.id, rows, each, details))
    return judge_commands(cells, 0.03)


def said(timing):
    return summary(timing, "The budget was spent")


def until_known(truth, noise, chance, rounds, ratios=1):
    sessions = {"own": {}, "first": {}}
    for number in range(rounds):
        sessions["first"][number] = math.exp(chance.gauss(0, 0.15))
        sessions["own"][number] = sessions["first"][number] * truth * math.exp(chance.gauss(0, noise))
        if (found := judge_ratio(paired_ratio(sessions, "own", "first"), 0.03, ratios)).is_known:
            break
    return found


@pytest.mark.parametrize("noise", [0.01, 0.025, 0.04])
def test_the_same_code_is_seldom_called_different_and_its_interval_covers_the_truth(noise):
    chance = random.Random(1)
    found = [until_known(1, noise, chance, rounds=24) for _ in range(TRIALS)]
    covered = sum(each.estimate.low <= 1 <= each.estimate.high for each in found) / TRIALS
    different = sum(each.differs for each in found) / TRIALS
    print(f"coverage {covered:.1%}, false verdicts {different:.1%}")
    assert covered >= 0.95
    assert different <= 0.03


def test_the_error_rate_holds_over_several_ratios():
    chance = random.Random(2)
    calls = ([until_known(1, 0.025, chance, 24, ratios=4) for _ in range(4)] for _ in range(300))
    assert sum(any(each.differs for each in call) for call in calls) <= 0.04 * 300


def test_eight_percent_more_work_is_found_in_seven_rounds():
    chance = random.Random(3)
    found = sum(until_known(1 / 1.08, 0.03, chance, rounds=7).differs for _ in range(TRIALS)) / TRIALS
    print(f"found {found:.1%}")
    assert found >= 0.9


@pytest.mark.parametrize(
    ("rates", "verdict", "last_line"),
    [
        ([131.5, 105, 156.6], "faster", "B is 1.31x as fast as A (1.29 to 1.34)"),
        ([50, 40, 60], "slower", "B is 0.500x as fast as A (0.500 to 0.500)"),
        ([100.5, 79.8, 120], "same", "No difference to be seen: B is 1.00x as fast as A (0.98 to 1.02)"),
        ([100.5, 80.4, 120.6], "same", "No difference to be seen: B is 1.005x as fast as A (1.005 to 1.005)"),
        ([110, 78, 121], "inconclusive", "Too few rounds to tell: B is 1.03x as fast as A (0.79 to 1.32)"),
        ([131], "inconclusive", "Too few rounds to tell: B is 1.31x as fast as A (from one round)"),
    ],
)
def test_the_last_line_is_the_answer(rates, verdict, last_line):
    timing = judged([100, 80, 120], rates)
    assert said(timing).splitlines()[-1] == last_line
    assert (timing.verdict, timing.exit_status) == (verdict, 0)
    is_short = "The budget was spent before the ratio of B was known to ±3%." in said(timing)
    assert is_short == bool(timing.unknown) == (verdict == "inconclusive")


def test_two_rounds_that_agree_are_not_enough():
    assert [each.letter for each in judged([100, 100], [150, 150]).unknown] == ["B"]
    assert [each.letter for each in judged([100, 100]).unknown] == ["A"]


def test_a_single_command_is_repeated_until_its_own_rate_is_known():
    assert judged([100, 80, 120]).unknown
    steady = judged([100, 100.5, 99.5])
    assert not steady.unknown
    assert said(steady).endswith("A trains at 100.0 ± 2.0 steps/s")
    assert as_result(steady).cells[0].ratio is None


def test_a_late_failure_takes_the_numbers_and_the_next_command_becomes_the_reference():
    timing = judged([100, 100, CRASH], [50, 50, 50], [100, 100, 100])
    first, second, third = as_result(timing).cells
    assert (first.value, first.verdict, timing.exit_status) == (None, "broken", 1)
    assert (second.ratio, third.ratio) == (1, pytest.approx(2))
    assert "A failed after 2 good runs: it exited: KeyError" in said(timing)
    assert "  | last words" in said(timing)
    assert "Ratios are over B" in said(timing)


def test_a_disturbed_round_is_left_out_and_a_command_that_is_always_disturbed_is_given_up():
    assert judged([100] * 4, [50, LOAD, 50, 50]).verdict == "slower"
    timing = judged([100], [LOAD])
    assert timing.exit_status == 2
    assert "accept that with: --other-load 100%" in said(timing)
    assert [each.letter for each in timing.unknown] == ["A"]


def test_a_budget_that_a_disturbed_run_has_used_up_blames_the_load_and_not_the_start():
    cell = judged([(Status.INTERRUPTED, None)]).commands[0].cell
    assert "needs longer to start" in said(judge_commands([cell], 0.03))
    cell.runs[0].earlier_attempts = [Status.INVALID]
    assert "its first run was disturbed" in said(judge_commands([cell], 0.03))


def test_steps_of_other_shapes_get_no_ratio_and_do_not_stop_the_others():
    timing = judged([100], [50], [200], shapes=["[8]", "[16]", "[8]"])
    assert [(cell.value, cell.ratio) for cell in as_result(timing).cells] == [(100, 1), (50, None), (200, 2)]
    assert timing.exit_status == 2
    assert "B cannot be compared with A" in said(timing)
    assert [each.letter for each in timing.unknown] == ["C"]


def test_each_command_has_a_cell_for_every_combination_of_its_own_params():
    params = {"lr": ["0.10", "1e-3"], "batch_size": ["8", "16"]}
    cells = planned("a {lr} {batch_size}", "b {seed}", "b {seed}", params=params).cells
    assert [each.label for each in cells] == [
        "A: a 0.10 8", "B: a 0.10 16", "C: a 1e-3 8", "D: a 1e-3 16", "E: b {seed}", "F: b {seed}",
    ]  # fmt: skip
    assert len({each.id for each in cells}) == 6


def test_samples_may_follow_a_param():
    cells = planned("a {batch}", params={"batch": ["8", "16"]}, samples="{batch}").cells
    assert [each.spec.settings.samples for each in cells] == [8, 16]


def test_a_secret_is_no_part_of_a_label_or_an_id():
    cells = planned(
        "a {token} --api-key sk12345abcdef", "HF_TOKEN=hf_0123456789 b", params={"token": ["x9y8z7w6"]}
    ).cells
    shown = " ".join(each.label + each.id for each in cells)
    assert "--api-key" in shown
    assert not any(secret in shown for secret in ("x9y8z7w6", "sk12345abcdef", "hf_0123456789"))


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        (" ", {}, "a command is empty"),
        (__file__, {}, "Put each whole command in quotes"),
        ("a", {"params": {"lr": ["1"]}}, "no command has {lr}"),
        ("a {bs}", {"params": {"bs": ["1", "2"]}, "samples": "1"}, "Write: --samples '{bs}'"),
        ("a", {"samples": "0"}, "gives no whole number above 0"),
        ("a", {"samples": "{n}"}, "gives no whole number above 0"),
        ("a", {"seconds": 300}, "Raise --budget, or lower --seconds"),
        ("a {n}", {"params": {"n": ["1"] * 101}}, "over 100 commands"),
        ("a \\{n}", {"params": {"n": ["x y"]}}, "--param: a backslash"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(command, options, message):
    with pytest.raises(UserError, match=message):
        planned(command, **options)


def test_a_command_keeps_the_gpus_and_threads_of_the_shell(four_gpus):
    settings = planned("a").cells[0].spec.settings
    (slot,), _ = place(settings, [0], four_gpus)
    assert slot.gpus == [gpu.uuid for gpu in four_gpus]
    assert resource_environment(settings, slot).keys() == {"PYTHONUNBUFFERED"}


def test_many_commands_take_turns_in_groups_that_all_have_the_first():
    policy = UntilKnown(planned(*["x"] * 10), Store(Path("store")), 0.03, math.inf, print)
    jobs = [[f"{run.spec.settings.tag}{run.repeat}" for run in policy.select([])[0]] for _ in range(2)]
    assert jobs == [["A1", "B1", "C1", "D1", "E1", "F1", "G1", "H1"], ["A2", "I1", "J1"]]
