"""Eager execution: Python runs every operation of every step."""

from trainmark.train.learner import Function
from trainmark.train.modes import BaseEngine


class Engine(BaseEngine):
    def make_step(self) -> Function:
        return self.learner.make_step()

    def compile(self, function: Function) -> Function:
        return function
