"""Diagnostics are grouped and reworded by their codes and fields, whatever their sentences say."""

from dataclasses import replace

from trainmark.messages import advice
from trainmark.messages.analysis import CellWarning
from trainmark.messages.grouping import kind_of, size_of
from trainmark.messages.launch import RunMessage
from trainmark.report.markup import with_code
from trainmark.schema.diagnostic import Diagnostic


def load(percent, benchmark="b"):
    return CellWarning.OTHER_PROGRAMS_RAN(percent=percent, again=advice.rerun(benchmark))


def test_numbers_advice_and_wording_do_not_tell_two_kinds_apart():
    reworded = replace(load(63, "other"), cause="The machine was busy")
    assert kind_of(load(12)) == kind_of(reworded) != kind_of(CellWarning.HYPERVISOR_KEPT_TIME(percent=12))
    assert max([load(12), reworded, load(9)], key=size_of) is reworded


def test_a_text_field_tells_two_kinds_apart():
    first, again, other = (
        CellWarning.OUTLIER_REPEAT(repeat=repeat, metric=metric, value=1.5)
        for repeat, metric in enumerate(["loss", "loss", "throughput"])
    )
    assert kind_of(first) == kind_of(again) != kind_of(other)


def test_an_exit_status_tells_two_kinds_apart():
    first, again, other = (
        RunMessage.CRASHED_WITHOUT_EXCEPTION(process=f"rank {rank} exited with", exit_status=status)
        for rank, status in enumerate([1, 1, 127])
    )
    assert kind_of(first) == kind_of(again) != kind_of(other)


def test_the_sentences_of_an_earlier_release_are_all_that_tells_them_apart():
    causes = "it lost 3 workers", "it lost 12 workers", "its disk is full"
    first, again, other = (Diagnostic("earlier_release", cause) for cause in causes)
    assert kind_of(first) == kind_of(again) != kind_of(other)


def test_only_our_own_advice_becomes_a_command():
    command = "trainmark run c.yaml --config tag=a"
    pasted = advice.with_command(load(40, "a b"), command)
    assert pasted.remedy == f"Stop them, and then run: {command} rerun='a b'"
    assert f'run: <code class="command">{command} rerun=' in with_code(pasted)
    quoted = CellWarning.STORED_WARNING(text="The program printed: add: --config rerun=x")
    assert advice.with_command(quoted, command) == quoted
    assert "<code" not in with_code(quoted)
