"""Imports the framework, with the parts that it would load in the first step."""

from trainmark.train.backends.shared.imports import import_without_collecting


def import_framework() -> None:
    import_without_collecting("torch", "torch._dynamo")  # every optimizer imports the second, which is slow
