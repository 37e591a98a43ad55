"""The branches for GPUs, with NVML, topologies and toolkits as data."""

import socket
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import psutil
import pynvml
import pytest

from trainmark import horovod
from trainmark.cli import doctor
from trainmark.launch.launchers import launch_for
from trainmark.launch.node_context import NodeContext
from trainmark.launch.placement import place
from trainmark.messages.errors import UserError
from trainmark.schema.launchers import task_count
from trainmark.schema.settings import Settings
from trainmark.system import cuda, gpus, interpreter, machine, network
from trainmark.system.gpus import Gpu, installed_gpus

A100 = {"Name": "NVIDIA A100", "CudaComputeCapability": (8, 0), "MigMode": [0, 0]}
CARDS = [
    A100 | {"UUID": "GPU-whole", "CpuAffinity": [0b11, 0b1]},
    A100 | {"UUID": "GPU-sliced", "MigMode": [1, 1], "MaxMigDeviceCount": 7},
    {"UUID": "GPU-old", "Name": "Tesla V100", "CudaComputeCapability": (7, 0)},
]
SLICES = {
    0: {"UUID": "MIG-small", "Name": "NVIDIA A100 MIG 1g.5gb"},
    2: {"UUID": "MIG-large", "Name": "NVIDIA A100 MIG 3g.20gb"},
}


@pytest.fixture
def nvml(monkeypatch):
    def answer(facts, key):
        if key not in facts:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return facts[key]

    functions = {
        "Init": lambda: None,
        "Shutdown": lambda: None,
        "SystemGetDriverVersion": lambda: "570.1",
        "SystemGetCudaDriverVersion": lambda: 12080,
        "DeviceGetCount": CARDS.__len__,
        "DeviceGetHandleByIndex": CARDS.__getitem__,
        "DeviceGetMigDeviceHandleByIndex": lambda _, index: answer(SLICES, index),
    }
    for key in {key for card in CARDS for key in card}:
        functions[f"DeviceGet{key}"] = lambda handle, *_, key=key: answer(handle, key)
    for name, function in functions.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", function)
    monkeypatch.setattr(gpus, "installed_gpus", installed_gpus.__wrapped__)


@pytest.mark.parametrize(
    ("visible", "models"),
    [
        (None, ["NVIDIA A100", "NVIDIA A100 MIG 1g.5gb", "NVIDIA A100 MIG 3g.20gb", "Tesla V100"]),
        ("MIG-large", ["NVIDIA A100 MIG 3g.20gb"]),
        ("2,1", ["Tesla V100", "NVIDIA A100 MIG 1g.5gb"]),
        ("MIG-GPU-sliced/1/0", ["NVIDIA A100 MIG slice"]),
    ],
)
def test_a_slice_is_not_taken_for_its_card(nvml, monkeypatch, visible, models):
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [gpu.model for gpu in gpus.usable_gpus()] == models


def test_nvml_tells_the_cpus_near_a_gpu(nvml):
    assert [gpu.near_cpus for gpu in gpus.usable_gpus()] == [{0, 1, 64}, set(), set(), set()]


@pytest.fixture
def two_sockets(monkeypatch):
    """Of 32 cores each. CPUs N and N + 64 are the threads of one core. Returns four GPUs for each."""
    for cpu in range(128):
        (folder := Path(f"cpus/cpu{cpu}/topology")).mkdir(parents=True)
        (folder / "thread_siblings_list").write_text(f"{cpu % 64},{cpu % 64 + 64}\n")
    monkeypatch.setattr(machine, "_CPUS", Path("cpus"))
    sockets = [frozenset(cpu for cpu in range(128) if cpu % 64 // 32 == number) for number in range(2)]
    return [Gpu(f"GPU-{number}", "", "", near_cpus=sockets[number // 4]) for number in range(8)]


@pytest.mark.parametrize(
    ("device", "workers", "threads", "allowed", "cores", "flagged"),
    [
        ("cpu", 2, 1, [0, 64], [[0], [64]], True),
        ("cpu", 2, 1, [0, 1, 64, 65], [[0], [1]], False),
        ("cpu", 2, 2, [0, 1, 64, 65], [[0, 64], [1, 65]], True),
        ("cpu", 1, 2, [0, 64], [[0, 64]], False),
        ("gpu", 2, 2, [0, 1, 64, 65], [[0, 64], [1, 65]], False),
        ("gpu", 2, 1, [0, 64], [[0], [64]], True),
    ],
)
def test_hyperthreads_are_no_cores(two_sockets, device, workers, threads, allowed, cores, flagged):
    slots, shared = place(Settings(device=device, workers=workers, threads=threads), allowed, two_sockets)
    assert ([slot.cores for slot in slots], shared) == (cores, flagged)


def test_each_rank_gets_cores_of_its_gpus_socket(two_sockets):
    slots, shared = place(Settings(device="gpu", workers=8), list(range(128)), two_sockets)
    firsts = [0, 4, 8, 12, 32, 36, 40, 44]
    assert ([slot.cores for slot in slots], shared) == ([[*range(n, n + 4)] for n in firsts], False)


def test_a_rank_without_near_cores_leaves_the_others_theirs(two_sockets):
    far_and_near = [two_sockets[0], two_sockets[4]._replace(near_cpus=frozenset([32]))]
    slots, _ = place(Settings(device="gpu", workers=2, threads=1), [32, 33], far_and_near)
    assert [slot.cores for slot in slots] == [[33], [32]]


def rank_variables(planned, four_gpus, *names):
    slots, _ = place(planned.spec.settings, list(range(8)), four_gpus)
    with launch_for(NodeContext(planned.spec, 1, slots, list(range(8)))) as launch:
        return [tuple(process.env.get(name) for name in names) for process in launch.processes]


@pytest.mark.parametrize(
    ("launcher", "variable"), [("srun", "SLURM_LOCALID"), ("horovod", "HOROVOD_LOCAL_RANK")]
)
def test_a_local_rank_is_the_index_of_a_gpu_that_the_rank_sees(entries, four_gpus, launcher, variable):
    keys = f"command: run, launcher: {launcher}, gpus: 2"
    own, node = entries(f"{keys}, gpu_visibility: [own, node]")
    names = "CUDA_VISIBLE_DEVICES", "LOCAL_RANK", variable
    assert rank_variables(own, four_gpus, *names) == [("GPU-aaaa", "0", "0"), ("GPU-bbbb", "0", "0")]
    assert rank_variables(node, four_gpus, *names) == [("GPU-aaaa,GPU-bbbb", n, n) for n in "01"]
    assert (own.id, node.columns["gpu_visibility"]) == (entries(keys)[0].id, "node")


def test_the_gpu_keys_change_no_cell_that_they_do_not_concern(entries):
    for keys in ("command: run, launcher: srun, gpus: 0", "model: mnist_mlp, gpus: 1"):
        assert entries(keys, "defaults: {gpu_visibility: node, gpu_type: a100}") == entries(keys)
    (planned,) = entries("command: 'run {gpu_type}', cases: [{gpu_type: a100}]")
    assert (planned.spec.settings.params, planned.columns["param_gpu_type"]) == ({"gpu_type": "a100"}, "a100")
    with pytest.raises(UserError, match="ranks of a command"):
        entries("model: mnist_mlp, gpu_visibility: node")


@pytest.mark.parametrize(
    ("interfaces", "env", "nodes", "wanted"),
    [
        (["lo"], {"NCCL_SOCKET_IFNAME": "ib0"}, 1, "lo"),
        (["lo", "ib1"], {"TRAINMARK_INTERFACE": "ib1"}, 2, "=ib1"),
        (["lo", "ib1"], {"TRAINMARK_INTERFACE": "ib1", "NCCL_SOCKET_IFNAME": "own"}, 2, "own"),
        (["lo", "ib1"], {}, 2, "inherited"),
    ],
)
def test_nccl_gets_an_interface_that_is_there(monkeypatch, interfaces, env, nodes, wanted):
    addresses = {name: [SimpleNamespace(family=socket.AF_INET, address=name)] for name in interfaces}
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: addresses | {"tunl0": []})
    monkeypatch.setenv("NCCL_SOCKET_IFNAME", "inherited")
    assert (env | network.nccl_variables(env, nodes)).get("NCCL_SOCKET_IFNAME", "inherited") == wanted


def test_nccl_keeps_to_loopback_where_all_ranks_are_on_one_node(monkeypatch):
    addresses = {name: [SimpleNamespace(family=socket.AF_INET, address=name)] for name in ("lo", "ib1")}
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: addresses)
    assert network.nccl_variables({}, 1, is_local=True) == {"NCCL_SOCKET_IFNAME": "lo"}
    assert network.nccl_variables({"NCCL_SOCKET_IFNAME": "own"}, 1, is_local=True) == {}


@pytest.fixture
def cuda_12(monkeypatch):
    """Our interpreter has a TensorFlow for CUDA 12. Returns a function that installs a toolkit."""
    (header := Path("tensorflow/include/third_party/gpus/cuda/cuda_config.h")).parent.mkdir(parents=True)
    header.write_text('#define TF_CUDA_VERSION "12.5.1"\n#define TF_CUDA_COMPUTE_CAPABILITIES 60, 70, 90\n')
    facts = {
        "python": "3.11",
        "platform": "cpython-311-x86_64",
        "distributions": {"tensorflow": ("tensorflow", "2.22.0"), "keras": ("keras", "3.16.0")},
        "folders": {"tensorflow": "tensorflow"},
        "packages": {"nvidia-cudnn-cu12": "9.29.0.40"},
    }
    monkeypatch.setattr(interpreter, "_facts", lambda _: facts)
    monkeypatch.setattr(horovod, "_installed", lambda _: None)
    monkeypatch.setattr(cuda, "_USUAL_PLACE", Path.cwd() / "local")
    monkeypatch.setenv("PATH", "/bin")
    for name in ("CUDA_HOME", "HOROVOD_CUDA_HOME"):
        monkeypatch.delenv(name, raising=False)

    def install(home, version):
        for name in ("bin/nvcc", "include/cuda_runtime_api.h"):
            Path(home, name).parent.mkdir(parents=True)
            Path(home, name).write_text(f"#define CUDART_VERSION  {version}\n")
        return Path(home).absolute()

    return install


ON_GPUS = "model: mnist_mlp, gpus: 2"


def test_only_a_toolkit_of_tensorflows_cuda_builds_and_each_has_its_own_build(entries, four_gpus, cuda_12):
    cuda_12("local/cuda", 13000)
    assert entries(ON_GPUS)[0].spec.transport == "gloo"
    reason = str(entries(f"{ON_GPUS}, strategy_args: {{transport: nccl}}")[0].skip_reason)
    assert "needs the nvcc of CUDA 12" in reason
    assert "has CUDA 13" in reason
    home, (older,) = cuda_12("local/cuda-12.4", 12040), entries(ON_GPUS)
    assert (older.spec.transport, horovod.for_run(older.spec).toolkit.home) == ("nccl", home)
    cuda_12("local/cuda-12.8", 12080)
    assert "cuda12.8" in entries(ON_GPUS)[0].awaited_build.name
    assert horovod.for_run(older.spec).folder == older.awaited_build, "as a node finds it"


def test_a_setup_line_can_load_the_toolkit_and_its_build_outlasts_it(entries, four_gpus, cuda_12):
    home = cuda_12("module", 12040)
    (planned,) = entries(f"{ON_GPUS}, setup: ['echo loading', 'export CUDA_HOME={home}']")
    assert horovod.for_run(planned.spec).env["CUDA_HOME"] == str(home)
    assert (planned.spec.transport, entries(f"{ON_GPUS}, setup: 'false'")[0].spec.transport) == (
        "nccl",
        "gloo",
    )
    (planned.awaited_build / "horovod").mkdir(parents=True)
    for suffix in ("log", "work"):
        Path(f"{planned.awaited_build}.{suffix}").touch()
    assert entries(ON_GPUS)[0].spec.software == planned.spec.software


def test_a_driver_that_is_too_old_gets_no_build(entries, four_gpus, cuda_12):
    cuda_12("local/cuda", 12040)
    four_gpus[0] = four_gpus[0]._replace(driver_cuda=11)
    assert "Update the driver" in str(
        entries(f"{ON_GPUS}, strategy_args: {{transport: nccl}}")[0].skip_reason
    )


def test_an_installed_horovod_without_gloo_is_started_by_mpirun(entries, four_gpus, cuda_12, monkeypatch):
    installed = horovod.Horovod("0.28.1", ("mpi", "nccl"), interpreter.OURS)
    monkeypatch.setattr(horovod, "_installed", lambda _: installed)
    static, elastic = entries(f"{ON_GPUS}, strategy: [horovod, horovod_elastic]")
    assert (static.spec.transport, task_count(static.spec), horovod.for_run(static.spec)) == (
        "nccl",
        2,
        installed,
    )
    assert rank_variables(static, four_gpus, "HOROVOD_CONTROLLER") == [(None,), (None,)]
    assert (elastic.spec.transport, bool(elastic.awaited_build)) == ("gloo", True)
    monkeypatch.setattr(horovod, "_installed", lambda _: replace(installed, transports=("gloo", "nccl")))
    assert task_count(entries(ON_GPUS)[0].spec) == 1


def test_the_doctor_names_a_card_that_cudnn_has_dropped(nvml, cuda_12):
    found = {subject: text for subject, is_fine, text in doctor._hardware() if not is_fine}
    assert found.keys() == {"Tesla V100"}
    assert "nvidia-cudnn-cu12==9.10.2.21" in found["Tesla V100"]
    assert "no kernels" in cuda.card_obstacle(Gpu("", "K80", "", capability=(3, 7)), interpreter.OURS)


def test_commands_that_bring_our_horovod_or_loop_follow_their_revisions(entries, monkeypatch):
    direct = [f"horovodrun -np 2 {sys.executable} a.py", "trainmark synthetic", "run"]
    for number, line in enumerate(direct):
        Path(f"{number}.sh").write_text(f"set -e\n{line}\n")
    commands = f"command: {[*direct, 'bash 0.sh', './1.sh', 'sh 2.sh', 'sh missing.sh']}"
    monkeypatch.setattr(horovod, "_installed", lambda _: None)
    before = [planned.id for planned in entries(commands)]
    monkeypatch.setattr(horovod, "OUR_VERSION", "next")
    monkeypatch.setattr("trainmark.schema.catalog.LOOP_REVISION", 99)
    assert [planned.id in before for planned in entries(commands)] == [False, False, True] * 2 + [True]
