"""The versions of trainmark's training loop and of Horovod, which several kinds put into a cell's id."""

from trainmark import horovod
from trainmark.schema import catalog
from trainmark.schema.settings import Settings


def loop_revision(framework: str) -> int:
    return catalog.LOOP_REVISION + catalog.BACKEND_REVISIONS[framework]


def horovod_versions(settings: Settings) -> dict[str, str]:
    transport = horovod.planned_transport(settings)
    planned = horovod.find(settings, transport)
    versions = {"horovod": planned.version, "transport": transport}
    if transport == "nccl" and "gloo" not in planned.transports:
        versions["controller"] = "mpi"
    return versions
