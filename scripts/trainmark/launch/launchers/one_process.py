"""One process that has the cores and GPUs of all workers."""

from collections.abc import Iterator
from contextlib import contextmanager

from trainmark.launch.launchers import trainer
from trainmark.launch.placement import joined
from trainmark.launch.process import Launch
from trainmark.launch.site import Site


@contextmanager
def launch(site: Site) -> Iterator[Launch]:
    yield Launch([trainer(site, joined(site.slots), "rank0")])
