"""Eager execution: Python runs every operation of every step."""

from trainmark.train.modes import Step


def compile_step(step: Step) -> Step:
    return step
