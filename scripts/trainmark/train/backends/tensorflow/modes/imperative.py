"""Eager execution: Python runs every operation of every step."""

from trainmark.train.backends.tensorflow.learner import Function, StepMaker, uncompiled
from trainmark.train.backends.tensorflow.modes import BaseEngine


class Engine(BaseEngine):
    def make_step(self, maker: StepMaker) -> Function:
        return maker(uncompiled)

    def compile(self, function: Function) -> Function:
        return function
