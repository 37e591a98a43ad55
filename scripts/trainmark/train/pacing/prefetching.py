"""Reads how far the workers of a PyTorch DataLoader are behind, from its iterator's private counters.

A slow first step lets the workers fill their queue. Steps then wait for nothing until it has run empty,
however slow the workers are. Users' interpreters import this, so it keeps to the standard library of 3.8.
"""

from typing import NamedTuple

_WINDOWS_WITHOUT_A_NEW_LOW = 3


class Prefetching(NamedTuple):
    workers: int = 0
    # The batches that have been ordered and are not ready.
    unfinished: int = 0
    ready: int = 0


def is_running_out(history: "list[Prefetching]") -> bool:
    """Tell whether all workers are busy while their stock still shrinks, given a state for each window."""
    recent, earlier = history[-_WINDOWS_WITHOUT_A_NEW_LOW:], history[:-_WINDOWS_WITHOUT_A_NEW_LOW]
    lowest = min(each.ready for each in recent)
    is_busy = any(each.unfinished >= each.workers > 0 for each in recent)
    return is_busy and all(lowest < each.ready for each in earlier)


def prefetching_of(iterator: object) -> Prefetching:
    """Return the state of a DataLoader's iterator, or zeros for any other."""
    state = getattr(iterator, "__dict__", {})
    try:
        in_queues = sum(each.qsize() for each in {state["_worker_result_queue"], state["_data_queue"]})
        unfinished = state["_tasks_outstanding"] - in_queues
        return Prefetching(
            state["_num_workers"], unfinished, state["_send_idx"] - state["_rcvd_idx"] - unfinished
        )
    except (KeyError, NotImplementedError, OSError):
        return Prefetching()
