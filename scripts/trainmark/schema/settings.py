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

    with_cpu: bool = setting(False, "For `mirrored`: add a replica on the CPU beside those on the GPUs.")
    parameter_servers: int = setting(1, "For `parameter_server`: the number of servers.", accepts="Workers")
    gpus_per_worker: int = setting(
        1, "For `parameter_server`: the number of GPUs of each worker.", accepts="Workers"
    )
    min_workers: int = setting(
        1, "For `horovod_elastic`: training goes on as long as this many workers are left."
    )
    commit_every: int = setting(
        10, "For `horovod_elastic`: the steps between two commits of the training state."
    )
    ray_address: str = setting(
        "",
        "For `horovod_ray`: the address of a running Ray cluster. Without it, trainmark starts a "
        "private one.",
    )
    transport: str = setting(
        "", "For `horovod`: the library that carries the gradients.", choices=catalog.TRANSPORTS
    )
    shards: int = setting(
        0,
        "For `hsdp`: the number of workers among which each weight is sharded.",
        accepts="Workers",
        shown_default="the workers of a node",
    )


@dataclass(frozen=True)
class Fault:
    """A worker that is killed or slowed, or some that join."""

    kill: int | None = setting(None, "The worker that gets SIGKILL, counted from 0.", accepts="Natural")
    slow: int | None = setting(
        None, "The worker that sleeps in each step, counted from 0.", accepts="Natural"
    )
    join: int = setting(0, "The number of workers that join the run.", accepts="Workers")
    step: int = setting(0, "The fault happens after this step of the timed part.", accepts="Natural")
    ms: float = setting(0, "With `slow`: the milliseconds that the worker sleeps.")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What every kind of cell has. Each subclass is a kind, and adds the settings that only it takes."""

    kind: ClassVar[str]
    # The key that the settings of this kind have, and those of no other.
    marker: ClassVar[str]

    device: str = setting(
        "",
        "Where to train. `auto` takes a GPU if the machine has one. For built-in training, the "
        "framework must support it too.",
        choices=("cpu", "gpu"),
        unset="auto",
        also_for=LOGS,
    )
    workers: int = setting(
        1,
        "The number of workers on all nodes together. Each has one GPU, or CPU cores of its own.",
        accepts="Workers",
        group="workers",
        also_for=LOGS,
    )
    nodes: int = setting(
        1,
        "The number of [cluster](clusters.md) nodes over which the workers are spread evenly.",
        accepts="Workers",
        also_for=LOGS,
    )
    threads: int = setting(
        0, "The number of physical CPU cores for each worker.", shown_default="1 on CPU, 4 per GPU"
    )
    cluster: bool = False
    # For `trainmark time`: the folder of the user's shell. The command runs there as typed, with every core
    # and GPU, and may start ranks of its own. Results stay in the runner's working directory.
    shell_folder: str = ""
    # For a short trial of `find_fastest`, the name of its benchmark. So a trial is never taken for a result.
    trial: str = ""
    # For a cell of `trainmark accept`, which call and round it belongs to. So each measures anew, and none
    # enters the history of a user's cell.
    acceptance: str = ""
    partition: str = setting("", "The partition or queue to submit to.", cluster_only=True)
    constraint: str = setting(
        "", "The features that the nodes must have, as for Slurm's `--constraint`.", cluster_only=True
    )
    nodelist: str = setting("", "The nodes to run on, such as `gpu[01-02]`.", cluster_only=True)
    gpu_type: str = setting(
        "",
        "The type of GPU to ask for: the TYPE in Slurm's `gpu:TYPE:N`.",
        accepts="GpuType",
        cluster_only=True,
    )
    strategy_args: StrategyArgs = setting(
        StrategyArgs(), "The arguments of the strategy. Each strategy takes only its own.", only_for=BUILTIN
    )
    faults: list[Fault] = setting(
        [],
        "Workers that fail, slow down or join during the run. Only a list of lists is an axis.",
        only_for=BUILTIN,
    )
    params: dict[str, str] = setting(
        {},
        "Values for your own [placeholders](commands.md#placeholders): `{lr: [0.1, 0.01]}` fills "
        "`{lr}` in the command. Each param is an axis, and has a column in the tables.",
        accepts="Text",
        adds_up=True,
        column=False,
        only_for=COMMAND,
    )
    timed: bool = setting(
        False,
        "Time the training steps of a PyTorch or Keras script [without editing it](unedited.md).",
        axis=False,
        column=True,
        only_for=COMMAND,
        watching=True,
    )
    samples: int = setting(
        0,
        "With `timed: true`: the samples that one rank trains on in a step. Give it only if "
        "trainmark [cannot count them](unedited.md#samples).",
        axis=False,
        column=True,
        only_for=COMMAND,
        watching=True,
    )
    seconds: float = setting(
        0,
        "How long to measure after the warm-up. The run goes on to the end of a "
        f"[cycle](method.md#cycles). Each probe takes {_PROBE_SECONDS['cpu']:g} s on a CPU and "
        f"{_PROBE_SECONDS['gpu']:g} s on a GPU by default.",
        accepts="Duration",
        shown_default=f"{SECONDS:g}",
        group="length",
        timing=True,
    )
    steps: int = setting(
        0, "Measure this many steps, instead of a number of `seconds`.", group="length", timing=True
    )
    warmup: int | str = setting(
        "auto",
        "The steps after the first that are not timed. `auto` waits until the step times have "
        "[settled](method.md#the-clock).",
        accepts="Warmup",
        timing=True,
    )
    batch_size: int = setting(
        0,
        "The samples in one worker's batch, so more workers do more work (weak scaling). "
        "`{search: [LOW, HIGH]}` finds [the largest that fits](questions.md#what-fits).",
        accepts="BatchSize",
        shown_default=str(BATCH_SIZE),
        group="batch",
        also_for=LOGS,
    )
    global_batch_size: int = setting(
        0,
        "Instead of `batch_size`: the samples in a step of all workers together (strong scaling). "
        "They are split evenly among the workers and any `accumulation`.",
        group="batch",
        also_for=LOGS,
    )
    seed: int = setting(
        0,
        "The base of the random seeds. Repeat N, counted from 1, uses `seed + N`.",
        accepts="Seed",
        shown_default="0",
    )
    env: dict[str, str] = setting(
        {},
        "Extra environment variables, such as `{NCCL_ALGO: Ring}`. Of a value that looks like a "
        "[secret](security.md#secrets), only a short hash is stored.",
        accepts="Env",
        adds_up=True,
    )
    tag: str = setting(
        "",
        "Free text, such as a date or a driver version. Another tag makes a new cell, which is "
        "measured again.",
        accepts="Text",
        also_for=LOGS,
    )
    environment: str = setting(
        "", "The interpreter or container to run in: a name from the top-level key `environments`."
    )
    interpreter: Environment = Environment()
    setup: list[str] = setting(
        [],
        "Shell lines that run before each process starts, such as `module load cuda`.",
        axis=False,
        adds_up=True,
        column=True,
    )
    paired: bool = setting(
        False,
        "The benchmark's cells [take turns](precision.md#paired-turns) of a few steps, so that a "
        "drift of the machine affects them all alike. A case cannot set this.",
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

    framework: str = setting(
        catalog.TENSORFLOW,
        "The framework that trains. A model named `hf:NAME` implies `torch`.",
        accepts="Framework",
    )
    model: str = setting(
        REQUIRED,
        "The [model](training.md#models) to train. Letter case does not matter.",
        accepts="ModelName",
    )
    model_args: dict[str, Any] = setting(
        {},
        "The model's arguments. Where a built-in model takes a single value, a list is an axis, "
        "as in `{layers: [2, 4]}`. Any other list is passed whole.",
        accepts="Arguments",
    )
    # For a model of transformers, the keys of its config.json after `model_args`, as planning found them.
    hf_config: dict[str, Any] = field(default_factory=dict)
    image_size: int = setting(
        0,
        "The side of the input images, in pixels. Real images are resized to it.",
        shown_default="the model's, or the data's",
    )
    sequence_length: int = setting(
        0, "The number of tokens in a sample of text.", shown_default="the model's"
    )
    dataset: str = setting(
        catalog.SYNTHETIC,
        "The [data](training.md#data) to train on. `synthetic` is one random batch that stays on the device.",
        accepts="DatasetName",
    )
    dataset_args: dict[str, Any] = setting(
        {}, "The data set's arguments, such as `{buckets: [10, 20, 40]}`.", accepts="Arguments"
    )
    data_path: str = setting(
        "", "A local copy of the data set, so that it is not downloaded.", accepts="DataPath"
    )
    mode: str = setting(
        "",
        "How the training step is [executed](training.md#modes). `eager` is another name for "
        "`imperative`, `graph` for `symbolic`, and `compile` for `hybrid`.",
        accepts="Mode",
        shown_default="`hybrid`",
    )
    strategy: str = setting(
        "",
        "How the workers [share the training](strategies.md).",
        choices=catalog.STRATEGIES,
        shown_default="`horovod`; for PyTorch `ddp`, or `fsdp` with `tensor_parallel`",
    )
    tensor_parallel: int = setting(
        1,
        "For PyTorch: the number of workers that split each layer among them, and share one batch.",
        accepts="Workers",
    )
    accumulation: int = setting(
        1, "The number of batches whose gradients are added up for one update. A step is one update."
    )
    activation_checkpointing: bool = setting(
        False, "Save memory by computing each block's activations again in the backward pass."
    )
    precision: str = setting(
        "float32",
        "The number format of the computation. `mixed_float16` uses loss scaling.",
        choices=catalog.PRECISIONS,
    )
    tf32: bool = setting(
        True, "Let GPUs multiply float32 matrices in the faster, less precise TensorFloat-32."
    )
    fp16_allreduce: bool = setting(False, "With Horovod or `ddp`: send the gradients as float16.")
    # The switches that are off, or False for all.
    tuning: dict[str, bool] | bool = setting(
        {},
        "Use trainmark's [faster defaults](training.md#tuning) for the framework. `{pinning: "
        "false}` turns off one of them, and `false` all.",
        accepts="Tuning",
        shown_default="true",
    )
    optimizer: str = setting(
        "",
        "The optimizer that updates the weights.",
        choices=catalog.OPTIMIZERS,
        shown_default="the model's",
    )
    optimizer_args: dict[str, float] = field(default_factory=dict)
    learning_rate: float = setting(
        0,
        "The learning rate for one batch. On real data without `global_batch_size`, it is "
        "multiplied by the batches of a step (`workers` × `accumulation` / `tensor_parallel`). It "
        "rises to that value over the first epoch, or over 100 steps if the length of an epoch "
        "is unknown.",
        shown_default="the model's",
    )
    epochs: int = setting(
        0,
        "Measure this many epochs, instead of `seconds` or `steps`. In a benchmark of `tasks`, it "
        "rewrites the task's flag.",
        group="length",
    )
    target: dict[str, float] = setting(
        {},
        "Stop after the first epoch that reaches this quality. A run that has not reached it "
        f"within its `seconds`, `steps` or `epochs` (by default {_EPOCHS_TO_TARGET} epochs) is "
        "`invalid`.",
        accepts="Target",
    )
    profile: str = setting(
        "",
        "Profile after the timed part. [`layers`](training.md#profiles) times each layer, `trace` "
        "records a trace, and [`breakdown`](diagnosis.md) splits a step into input, compute, "
        "communication and waiting.",
        choices=catalog.PROFILES,
        unset="none",
    )
    checkpoint: str = setting(
        "",
        "For PyTorch: also measure how long a [checkpoint](pytorch.md#checkpoints) takes to save "
        "and to load.",
        choices=catalog.CHECKPOINTS,
        unset="none",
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

    command: str = setting(
        REQUIRED, "The [command line](commands.md) that trains. `bash` runs it in the working directory."
    )
    launcher: str = setting(
        "",
        "[How the command is started](commands.md#launchers): once, once on each node, or once "
        "for each worker.",
        accepts="Launcher",
        unset="none",
    )
    gpu_visibility: str = setting(
        "own",
        "Which GPUs a rank sees: only its `own`, or all that the run has on its `node`.",
        choices=("own", "node"),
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
        "The [probe](probes.md) to run. `matmul+memory` runs several in one run, and `node` runs "
        "all but `link`.",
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
