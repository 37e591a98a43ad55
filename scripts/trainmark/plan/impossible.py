"""Settings that cannot work together. Such a cell is skipped, and the rest of its grid runs."""

from collections.abc import Callable

from trainmark.schema import catalog
from trainmark.schema.catalog import Settings


def why_impossible(settings: Settings) -> str:
    strategy, mode = settings["strategy"], settings["mode"]
    if reason := catalog.STRATEGIES[strategy].refuses.get(mode):
        return f"{strategy} cannot run in mode {mode}: {reason}. Use mode: hybrid"
    return next((reason for applies, reason in _TABLE if applies(settings)), "")


def _image_too_small(settings: Settings) -> bool:
    data = catalog.DATASETS.get(settings["dataset"])
    size = settings.get("image_size", data.image_size if data else None)
    return size is not None and size < catalog.model_named(settings["model"]).smallest_image


def _wrong_kind_of_data(settings: Settings) -> bool:
    data = catalog.DATASETS.get(settings["dataset"])
    return data is not None and catalog.model_named(settings["model"]).reads not in (data.holds, "anything")


def _shares_carried_state(settings: Settings) -> bool:
    carries = settings["model"] == "lstm" and "sequence_length" in settings.get("dataset_args", {})
    return carries and settings["strategy"] in ("central_storage", "parameter_server")


def _kills_nobody(settings: Settings) -> bool:
    alive, started = set(range(settings["workers"])), settings["workers"]
    for fault in settings.get("faults", []):
        alive |= set(range(started, started := started + fault.get("join", 0)))
        if "kill" in fault:
            if fault["kill"] not in alive:
                return True
            alive.remove(fault["kill"])
    return False


def _has(settings: Settings, fault: str) -> bool:
    return any(fault in each for each in settings.get("faults", []))


def _strategy(settings: Settings) -> catalog.Strategy:
    return catalog.STRATEGIES[settings["strategy"]]


def _argument(settings: Settings, name: str, default: object = None) -> object:
    return settings.get("strategy_args", {}).get(name, default)


_TABLE: list[tuple[Callable[[Settings], object], str]] = [
    (
        lambda s: s["strategy"] == "single" and s["workers"] > 1,
        "strategy single has one worker. Use strategy: horovod for more",
    ),
    (
        lambda s: s["fp16_allreduce"] and not _strategy(s).uses_horovod,
        "only Horovod has an all-reduce to compress. Use strategy: horovod with fp16_allreduce",
    ),
    (
        lambda s: s.get("nodes", 1) > 1 and not _strategy(s).spans_nodes,
        "this strategy runs on one node. For more, use horovod, multi_worker or parameter_server",
    ),
    (
        lambda s: (
            s["device"] == "cpu"
            and (catalog.replicas(s) > s["workers"] or _argument(s, "transport") == "nccl")
        ),
        "with_cpu, gpus_per_worker and transport: nccl need GPUs. Set device: gpu, or leave them out",
    ),
    (
        lambda s: not _strategy(s).synchronous and ("faults" in s or "profile" in s),
        "faults and profiles need workers that step together. Choose a synchronous strategy",
    ),
    (
        lambda s: _has(s, "join") and s["strategy"] != "horovod_elastic",
        "only strategy: horovod_elastic can take on a worker",
    ),
    (
        lambda s: _has(s, "kill") and _strategy(s).launcher == "one_process",
        "this strategy has no process per worker to kill. Choose horovod_elastic",
    ),
    (
        lambda s: "interpreter" in s and _strategy(s).launcher in ("elastic", "ray"),
        "the driver of this strategy needs trainmark's own interpreter. Leave out environment",
    ),
    (_kills_nobody, "a fault kills a worker that is not there. Workers are counted from 0"),
    (
        lambda s: s["workers"] < s.get("strategy_args", {}).get("min_workers", 1),
        "it would start with fewer than min_workers. Lower that, or raise workers",
    ),
    (
        _shares_carried_state,
        "with central variables the workers would share the LSTM's carried state. Use dataset_args: buckets",
    ),
    (
        lambda s: s["dataset"] == catalog.SYNTHETIC and "target" in s,
        "synthetic data has nothing to learn. Use a real dataset with target",
    ),
    (
        lambda s: s["dataset"] == catalog.SYNTHETIC and "epochs" in s,
        "synthetic data has no epochs. Give seconds or steps, or a real dataset",
    ),
    (
        lambda s: "perplexity" in str(s.get("target")) and not catalog.is_text(s),
        "only text has a perplexity. Choose another target",
    ),
    (
        _wrong_kind_of_data,
        "image models need images, and lstm needs text. Pair model and dataset under cases",
    ),
    (_image_too_small, "the images are too small for this model. Set a larger image_size"),
]
