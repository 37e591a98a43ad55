"""The settings that make up a cell's identity, each declared once. Zero and empty values mean "not given".

A field enters a cell's id only where it differs from its default. So a new field changes no id, as long as
its default is what stored cells ran with. The fields stand in the order of the grid and of the columns.
"""
# ruff: noqa: RUF009 (`setting` returns a field)

import math
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import PurePath
from typing import Any, ClassVar

from trainmark.schema import catalog, probes
from trainmark.schema.declaration import BUILTIN, COMMAND, LOGS, REQUIRED, setting

_THREADS = {"cpu": 1, "gpu": 4}
SECONDS = 10.0
_EPOCHS_TO_TARGET = 100
BATCH_SIZE = 32
_PROBE_SECONDS = {"cpu": 0.8, "gpu": 3.0}


@dataclass(frozen=True)
class Environment:
    """The interpreter that runs a cell. It is empty for trainmark's own."""

    python: str = ""
    prefix: str = ""
    image: str = ""

    def __bool__(self) -> bool:
        return bool(self.python or self.prefix or self.image)


@dataclass(frozen=True)
class StrategyArgs:
    """The keys of `strategy_args`. Each strategy takes those that the catalog lists for it."""

    with_cpu: bool = setting(False, "adds a replica on the CPU beside the GPUs")
    parameter_servers: int = setting(1, "the number of parameter servers", accepts="Workers")
    gpus_per_worker: int = setting(1, "the GPUs of each worker of `parameter_server`", accepts="Workers")
    min_workers: int = setting(1, "the fewest workers with which elastic training goes on")
    commit_every: int = setting(10, "the steps between two commits of the elastic state")
    ray_address: str = setting("", "the Ray cluster to use, in place of a private one")
    transport: str = setting("", "what carries Horovod's gradients", choices=catalog.TRANSPORTS)
    shards: int = setting(
        0, "the workers among which `hsdp` shards each weight", accepts="Workers", shown_default="a node's"
    )


@dataclass(frozen=True)
class Fault:
    """A worker that is killed or slowed, or some that join."""

    kill: int | None = setting(None, "the worker that gets SIGKILL", accepts="Natural")
    slow: int | None = setting(None, "the worker that sleeps in each step", accepts="Natural")
    join: int = setting(0, "the number of workers that join", accepts="Workers")
    step: int = setting(0, "the step after which it happens", accepts="Natural")
    ms: float = setting(0, "how long the slow worker sleeps")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What every kind of cell has. Each subclass is a kind, and adds the settings that only it takes."""

    kind: ClassVar[str]
    # The key that the settings of this kind have, and those of no other.
    marker: ClassVar[str]

    device: str = setting(
        "",
        "`cpu`, `gpu`, or `auto`: a GPU if this machine, and for built-in training its framework, has one",
        choices=("cpu", "gpu"),
        unset="auto",
        also_for=LOGS,
    )
    workers: int = setting(
        1, "workers, each with one GPU or its own cores", accepts="Workers", group="workers", also_for=LOGS
    )
    nodes: int = setting(
        1, "the nodes of a [cluster](clusters.md) that share the workers", accepts="Workers", also_for=LOGS
    )
    threads: int = setting(0, "physical cores for each worker", shown_default="1 on CPU, 4 per GPU")
    cluster: bool = False
    # For `trainmark time`: the folder of the user's shell. The command runs there as typed, with every core
    # and GPU, and may start ranks of its own. Results stay in the runner's working directory.
    shell_folder: str = ""
    # For a short trial of `find_fastest`, the name of its benchmark. So a trial is never taken for a result.
    trial: str = ""
    # For a cell of `trainmark accept`, which call and round it belongs to. So each measures anew, and none
    # enters the history of a user's cell.
    acceptance: str = ""
    partition: str = setting("", "on a cluster, the partition or queue", cluster_only=True)
    constraint: str = setting("", "on a cluster, the features that its nodes must have", cluster_only=True)
    nodelist: str = setting("", "on a cluster, the nodes to run on", cluster_only=True)
    gpu_type: str = setting(
        "", "on a cluster, the TYPE of Slurm's `gpu:TYPE:N`", accepts="GpuType", cluster_only=True
    )
    strategy_args: StrategyArgs = setting(
        StrategyArgs(), "the arguments of the [strategy](strategies.md)", only_for=BUILTIN
    )
    faults: list[Fault] = setting(
        [], "workers that [fail, slow down or join](strategies.md)", only_for=BUILTIN
    )
    params: dict[str, str] = setting(
        {},
        "values for the [placeholders](commands.md) of the command. Each is an axis, and has a column",
        accepts="Text",
        adds_up=True,
        column=False,
        only_for=COMMAND,
    )
    timed: bool = setting(
        False,
        "time the training steps of an [unedited script](unedited.md)",
        axis=False,
        column=True,
        only_for=COMMAND,
        watching=True,
    )
    samples: int = setting(
        0,
        "with `timed: true`, what one rank trains on in a step, where that "
        "[cannot be seen](unedited.md#samples)",
        axis=False,
        column=True,
        only_for=COMMAND,
        watching=True,
    )
    seconds: float = setting(
        0,
        "how long built-in training, `timed: true` or a command's [`trainmark.timed`](timed.md) measures",
        accepts="Duration",
        shown_default=f"{SECONDS:g}",
        group="length",
        timing=True,
    )
    steps: int = setting(0, "in place of `seconds`, the steps to measure", group="length", timing=True)
    warmup: int | str = setting(
        "auto", "the steps before the measurement: `auto`, or a number", accepts="Warmup", timing=True
    )
    batch_size: int = setting(
        0,
        "for each worker: weak scaling. `{search: [LOW, HIGH]}` finds "
        "[the largest that fits](questions.md#what-fits)",
        accepts="BatchSize",
        shown_default=str(BATCH_SIZE),
        group="batch",
        also_for=LOGS,
    )
    global_batch_size: int = setting(
        0,
        "in place of `batch_size`, the samples of a step, split evenly among the workers and any "
        "`accumulation`: strong scaling",
        group="batch",
        also_for=LOGS,
    )
    seed: int = setting(0, "repeat N, counted from 1, uses `seed + N`", accepts="Seed", shown_default="0")
    env: dict[str, str] = setting(
        {},
        "extra environment variables. Of one that looks like a [secret](results.md#secrets), such as "
        "`HF_TOKEN`, only a short hash is stored",
        accepts="Env",
        adds_up=True,
    )
    tag: str = setting(
        "",
        "free text that makes a new cell, such as a date or a driver version",
        accepts="Text",
        also_for=LOGS,
    )
    environment: str = setting("", "a name from [`environments`](config.md#environments)")
    interpreter: Environment = Environment()
    setup: list[str] = setting([], "shell lines before each process", axis=False, adds_up=True, column=True)
    paired: bool = setting(
        False,
        "a benchmark's cells [take turns](precision.md#paired-turns); not in a case",
        axis=False,
        in_case=False,
    )

    def __post_init__(self) -> None:
        self._default("threads", _THREADS.get(self.device, 0))

    @property
    def on_gpu(self) -> bool:
        return self.device == "gpu"

    @property
    def workers_per_node(self) -> int:
        return self.workers // self.nodes

    @property
    def replicas(self) -> int:
        """The devices that train side by side. Without tensor parallelism, each has its own batch."""
        return (self.workers or 1) * self.strategy_args.gpus_per_worker + self.strategy_args.with_cpu

    @property
    def batches_per_step(self) -> int:
        """How many batches of `batch_size` make up the global batch."""
        return self.replicas

    @property
    def worker_counts(self) -> list[int]:
        """The replicas at the start, and after each fault that adds or removes one."""
        changes = (fault.join or -1 for fault in self.faults if fault.slow is None)
        return list(accumulate(changes, initial=self.replicas))

    @property
    def gpus_needed(self) -> int:
        if not self.on_gpu or self.strategy_args.ray_address:
            return 0
        return max(self.worker_counts) - self.strategy_args.with_cpu

    @property
    def name_words(self) -> list[str]:
        """The words with which the cell's id begins. Without any, its command names it."""
        return []

    @property
    def shell_command(self) -> str:
        """The command line that a shell runs for the cell, with its placeholders. Empty if there is none."""
        return ""

    @property
    def user_files(self) -> list[str]:
        """The files with the user's code that the settings name."""
        return []

    @property
    def pins_cores(self) -> bool:
        return True

    def _default(self, name: str, value: object) -> None:
        """Fill in a default that depends on other settings."""
        if not getattr(self, name):
            object.__setattr__(self, name, value)


@dataclass(frozen=True, kw_only=True)
class TrainingSettings(Settings):
    """The settings of built-in training."""

    kind = BUILTIN
    marker = "model"

    framework: str = setting(catalog.TENSORFLOW, "or `torch`", accepts="Framework")
    model: str = setting(REQUIRED, "a [model](training.md#models), in any letter case", accepts="ModelName")
    model_args: dict[str, Any] = setting(
        {},
        "its arguments. A list is an axis where a built-in model takes a single value, as in "
        "`{layers: [2, 4]}`; any other list is passed whole",
        accepts="Arguments",
    )
    # For a model of transformers, the keys of its config.json after `model_args`, as planning found them.
    hf_config: dict[str, Any] = field(default_factory=dict)
    image_size: int = setting(
        0, "the side of the input; real images are resized to it", shown_default="the model's, or the data's"
    )
    sequence_length: int = setting(0, "the tokens in a sample of text", shown_default="the model's")
    dataset: str = setting(catalog.SYNTHETIC, "a [data set](training.md#data)", accepts="DatasetName")
    dataset_args: dict[str, Any] = setting({}, "its arguments", accepts="Arguments")
    data_path: str = setting("", "a local copy, in the place of the download", accepts="DataPath")
    mode: str = setting("", "see [modes](training.md#modes)", accepts="Mode", shown_default="`hybrid`")
    strategy: str = setting(
        "", "see [strategies](strategies.md)", choices=catalog.STRATEGIES, shown_default="`horovod`"
    )
    tensor_parallel: int = setting(1, "the workers that share each layer and one batch", accepts="Workers")
    accumulation: int = setting(1, "the batches of `batch_size` for each update. A step is an update")
    activation_checkpointing: bool = setting(
        False, "each block computes its activations again in the backward pass, to save memory"
    )
    precision: str = setting(
        "float32", "or `mixed_bfloat16`, or `mixed_float16` with loss scaling", choices=catalog.PRECISIONS
    )
    tf32: bool = setting(True, "GPUs may multiply float32 matrices in TensorFloat-32")
    fp16_allreduce: bool = setting(False, "Horovod or DDP sends gradients as float16")
    # The switches that are off, or False for all.
    tuning: dict[str, bool] | bool = setting(
        {},
        "false, or single switches such as `{pinning: false}`: see [tuning](training.md#tuning)",
        accepts="Tuning",
        shown_default="true",
    )
    optimizer: str = setting(
        "",
        ", ".join(f"`{name}`" for name in catalog.OPTIMIZERS),
        choices=catalog.OPTIMIZERS,
        shown_default="the model's",
    )
    optimizer_args: dict[str, float] = field(default_factory=dict)
    learning_rate: float = setting(
        0,
        "the rate for one batch. On real data it is multiplied by the batches of a step (`workers` times "
        "`accumulation`, over `tensor_parallel`), rising over the first epoch (100 steps if epochs are "
        "unknown), unless `global_batch_size` is given",
        shown_default="the model's",
    )
    epochs: int = setting(0, "in place of `seconds` or `steps`, the epochs to measure", group="length")
    target: dict[str, float] = setting(
        {},
        "such as `{validation_accuracy: 0.97}`: stop after the first epoch that meets it, within `seconds`, "
        f"`steps` or `epochs`, or else {_EPOCHS_TO_TARGET} epochs. A run that misses it is `invalid`",
        accepts="Target",
    )
    profile: str = setting(
        "",
        "[`layers` or `trace`](training.md#profiles), or [`breakdown`](diagnosis.md)",
        choices=catalog.PROFILES,
        unset="none",
    )
    checkpoint: str = setting(
        "", "`sync` or `async`: also measure saving and loading", choices=catalog.CHECKPOINTS, unset="none"
    )
    conformance: bool = False
    batch_size: int = BATCH_SIZE

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.tuning, dict):  # a switch that is on is as if not named
            object.__setattr__(self, "tuning", {name: on for name, on in self.tuning.items() if not on})
        self._default("mode", self.framework_facts.modes[0])
        is_split = self.tensor_parallel > 1 and self.framework == catalog.TORCH
        self._default("strategy", "fsdp" if is_split else self.framework_facts.strategies[0])
        recipe = self.model_facts.recipe
        self._default("optimizer", recipe.optimizer)
        is_its_own = self.optimizer == recipe.optimizer
        self._default(
            "learning_rate", recipe.learning_rate if is_its_own else catalog.OPTIMIZERS[self.optimizer]
        )
        if not (self.seconds or self.steps or self.epochs):
            self._default(*(("epochs", _EPOCHS_TO_TARGET) if self.target else ("seconds", SECONDS)))

    @property
    def framework_facts(self) -> catalog.Framework:
        return catalog.FRAMEWORKS[self.framework]

    @property
    def model_facts(self) -> catalog.Model:
        return catalog.model_named(self.model)

    @property
    def strategy_facts(self) -> catalog.Strategy:
        return catalog.STRATEGIES[self.strategy]

    @property
    def dataset_facts(self) -> catalog.Dataset | None:
        """The catalog's entry. Synthetic data and the user's own have none."""
        return catalog.DATASETS.get(self.dataset)

    @property
    def batches_per_step(self) -> int:
        return max(self.replicas // self.tensor_parallel, 1) * self.accumulation

    @property
    def is_sharded(self) -> bool:
        return self.strategy_facts.module == "fsdp"

    @property
    def shards(self) -> int:
        """The workers that together hold one copy of the weights."""
        if self.strategy == "hsdp":
            return self.strategy_args.shards or math.lcm(self.workers_per_node or 1, self.tensor_parallel)
        return self.workers if self.is_sharded else 1

    @property
    def can_compress(self) -> bool:
        """Whether its strategy has `fp16_allreduce`."""
        return self.strategy_facts.uses_horovod or self.strategy == "ddp"

    @property
    def is_synthetic(self) -> bool:
        return self.dataset == catalog.SYNTHETIC

    @property
    def is_text(self) -> bool:
        kind = self.dataset_facts.holds if self.dataset_facts else self.model_facts.reads
        return kind == "text" or (kind == "anything" and self.sequence_length > 0)

    @property
    def user_files(self) -> list[str]:
        return [name.rpartition(":")[0] for name in (self.model, self.dataset) if catalog.is_user_code(name)]

    @property
    def name_words(self) -> list[str]:
        names = [self.model, self.dataset, self.mode, self.strategy]
        words = ["conformance", self.strategy] if self.conformance else [PurePath(n).name for n in names]
        return words if self.framework == catalog.TENSORFLOW else [self.framework, *words]

    @property
    def pins_cores(self) -> bool:
        return self.is_tuned("pinning")

    def is_tuned(self, switch: str) -> bool:
        return isinstance(self.tuning, dict) and switch not in self.tuning


@dataclass(frozen=True, kw_only=True)
class CommandSettings(Settings):
    """The settings of the user's own command."""

    kind = COMMAND
    marker = "command"

    command: str = setting(REQUIRED, "the [command line](commands.md), which a shell runs")
    launcher: str = setting("", "what [starts it](commands.md)", accepts="Launcher", unset="none")
    gpu_visibility: str = setting(
        "own", "a rank sees its `own` GPU, or all those of the run on its `node`", choices=("own", "node")
    )
    # The name of the dl_benchmark task that the command comes from.
    task: str = ""

    @property
    def name_words(self) -> list[str]:
        return [self.task] if self.task else []

    @property
    def shell_command(self) -> str:
        return self.command


@dataclass(frozen=True, kw_only=True)
class ProbeSettings(Settings):
    """The settings of the probes of one node, or of the link between two."""

    kind = "probe"
    marker = "probe"

    probe: str = setting(
        REQUIRED,
        "the name of a [probe](probes.md#the-probes), several for one run as in `matmul+memory`, or `node` "
        "for all but `link`",
    )
    # The config names no number of workers. The planner turns this into one for each GPU.
    on_every_gpu: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._default("seconds", _PROBE_SECONDS.get(self.device, 0))

    @property
    def probes(self) -> list[str]:
        """The probes that run. Only GPUs have a health to read, and one alone has no all-reduce."""
        applies = {probes.HEALTH: self.on_gpu, probes.ALLREDUCE: self.workers > 1 or not self.on_gpu}
        return [name for name in probes.named_by(self.probe) if applies.get(name, True)]

    @property
    def name_words(self) -> list[str]:
        return ["probe", self.probe]


@dataclass(frozen=True, kw_only=True)
class LogSettings(Settings):
    """The settings of existing logs, which may tell neither the device nor the workers."""

    kind = LOGS
    marker = "logs"

    logs: bool = True
    workers: int = 0

    def __post_init__(self) -> None:
        """Fill in no defaults, since we do not know how these logs were made."""

    @property
    def name_words(self) -> list[str]:
        return ["logs"]
