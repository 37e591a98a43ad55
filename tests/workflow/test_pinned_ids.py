"""Stored results are found by these ids, so none may change, unless a revision is raised to measure anew."""

import re
import sys

from project import finish

VERSIONS = {
    "tensorflow": "2.20.0",
    "keras": "3.12.0",
    "torch": "2.9.0",
    "jax": "0.8.0",
    "mxnet": "1.9.1",
    "horovod": "0.28.1",
}
AS_PYTHON_3_11 = """
import collections, sys
from trainmark.cli import app
sys.version_info = collections.namedtuple("version", "major minor micro")(3, 11, 0)
"""
AS_RELEASED = """
from trainmark.schema import catalog
from trainmark import horovod
catalog.LOOP_REVISION, catalog.BACKEND_REVISIONS["tensorflow"], horovod.OUR_VERSION = 0, 3, "0.28.1"
"""
LOCAL = [
    ("model: mnist_cnn",
     "mnist_cnn-synthetic-hybrid-horovod-1cpu-3848d7bf84d0"),
    ("model: mnist_mlp, strategy: single, mode: eager, steps: 5, warmup: 2, seed: 3",
     "mnist_mlp-synthetic-imperative-single-1cpu-d2f9c1d0c3e4"),
    ("model: resnet20, dataset: cifar10, workers: 2, global_batch_size: 64, epochs: 2",
     "resnet20-cifar10-hybrid-horovod-2cpu-c9a5e35a11b2"),
    ("model: ResNet50, gpus: 4, strategy: mirrored, precision: mixed_float16, tf32: false",
     "ResNet50-synthetic-hybrid-mirrored-4gpu-a591ffe1b341"),
    ("model: lstm, model_args: {hidden_size: 200}, dataset: ptb, dataset_args: {buckets: [10, 20]}",
     "lstm-ptb-hybrid-horovod-1cpu-6168cb2be450"),
    ("model: mnist_cnn, dataset: mnist_5k, target: {validation_accuracy: 0.9}, optimizer: sgd",
     "mnist_cnn-mnist_5k-hybrid-horovod-1cpu-dac55ce933e4"),
    ("model: mnist_mlp, workers: 2, strategy: horovod_elastic, faults: [{kill: 1, step: 20}]",
     "mnist_mlp-synthetic-hybrid-horovod_elastic-2cpu-75f2dbd72190"),
    ("model: alexnet, strategy_args: {transport: mpi}, profile: breakdown, tuning: {pinning: false}",
     "alexnet-synthetic-hybrid-horovod-1cpu-2577e8e63537"),
    ("model: 'net.py:build', strategy: single, tuning: false, threads: 2, image_size: 64, tag: a",
     "net.py_build-synthetic-hybrid-single-1cpu-7c1968f034d7"),
    ("command: 'python train.py {lr}', params: {lr: 0.1}",
     "train-lr_0.1-1cpu-fade9fcdc26b"),
    ("command: '{python} net.py {batch_size}', inputs: [net.py], gpus: 2",
     "net-2gpu-27f6c02e2f77"),
    ("command: './bench', launcher: srun, workers: 2, setup: [module load x], env: {A: b}",
     "bench-2cpu-7d6bd38cb150"),
    ("command: '{python} net.py', launcher: horovod, workers: 2",
     "net-2cpu-cbe6998f39db"),
    ("command: 'run {key}', params: {key: abc}, env: {HF_TOKEN: hf_abcdefgh, CACHE_KEY: fixed}",
     "run-key_abc-1cpu-dae5a170fadc"),
    ("command: 'run --api-key abcdefgh', env: {PGPASSWORD: abcdefgh}, environment: boxed",
     "run-1cpu-dff7c6cfe9b2"),
    ("logs: '{name}-{workers}.log', format: horovod",
     "logs-name_old-2w-f43ec839e5d1"),
]  # fmt: skip
ON_A_CLUSTER = [
    ("model: mnist_cnn, workers: 4, workers_per_node: 2, partition: big",
     "mnist_cnn-synthetic-hybrid-horovod-4cpu-1c25895c0fc9"),
    ("command: 'run', launcher: per_node, nodes: 2, gpus: 8, nodelist: 'n[1-2]'",
     "run-8gpu-2949a3c2e1db"),
]  # fmt: skip


def planned_ids(project, cells, *options, revisions=AS_RELEASED):
    for name, version in VERSIONS.items():
        (folder := project / f"packages/{name}-{version}.dist-info").mkdir(parents=True)
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    project.env["PYTHONPATH"] = str(project / "packages")
    (project / "net.py").write_text("def build(): pass\n")
    (project / "old-2.log").touch()
    lines = ["defaults: {device: cpu}", "environments: {boxed: {prefix: env A=1}}", "benchmarks:"]
    lines += [f"- {{name: b{number}, {keys}}}" for number, (keys, _) in enumerate(cells)]
    (project / "bench.yaml").write_text("\n".join(lines))
    command = [sys.executable, "-c", f"{AS_PYTHON_3_11}{revisions}app()", "plan", "bench.yaml", *options]
    return re.findall(r"\S+-[0-9a-f]{12}\b", finish(project.spawn(*command), passes=True))


def test_ids_of_local_cells(project):
    assert planned_ids(project, LOCAL) == [cell for _, cell in LOCAL]


def test_only_what_ran_on_our_loop_or_our_horovod_is_measured_again(project):
    today = planned_ids(project, LOCAL, revisions="")
    changed = [keys for (keys, cell), now in zip(LOCAL, today, strict=True) if cell != now]
    assert changed == [keys for keys, _ in LOCAL if keys.startswith("model") or "launcher: horovod" in keys]


def test_ids_of_cells_on_a_cluster(project):
    (project / "profile").mkdir()
    (project / "profile/config.yaml").write_text("executor: slurm\ndefault-resources: {runtime: 60}")
    assert planned_ids(project, ON_A_CLUSTER, "--profile", "profile") == [cell for _, cell in ON_A_CLUSTER]
