"""Eager execution: Python runs every operation of every step."""

from trainmark.train.backends.tensorflow.learner import Function, StepMaker, as_is
from trainmark.train.backends.tensorflow.modes import BaseEngine


class Engine(BaseEngine):
    def make_step(self, maker: StepMaker) -> Function:
        return maker(as_is)

    def compile(self, function: Function) -> Function:
        return function
