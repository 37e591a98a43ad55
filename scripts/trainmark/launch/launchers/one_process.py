"""One process that has the cores and GPUs of all workers."""

from collections.abc import Iterator
from contextlib import contextmanager

from trainmark.launch.launchers import trainer
from trainmark.launch.node_context import Site
from trainmark.launch.placement import joined
from trainmark.launch.process import Launch


@contextmanager
def launch(site: Site) -> Iterator[Launch]:
    yield Launch([trainer(site, joined(site.slots), "rank0")])
