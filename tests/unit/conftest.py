from pathlib import Path

import pytest

from trainmark.plan.build import make_plan
from trainmark.system import gpus as nvml
from trainmark.system import machine


@pytest.fixture(autouse=True)
def _empty_folder_without_gpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    # The scheduler sets this for its jobs, so an earlier test may have left it.
    monkeypatch.delenv("TRAINMARK_WORKFLOW_VARIABLES", raising=False)
    monkeypatch.setattr(nvml, "installed_gpus", list)
    monkeypatch.setattr(machine, "_CPUS", tmp_path / "no-hyperthreads")


@pytest.fixture
def plan():
    def from_text(text, **overrides):
        Path("c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return make_plan(Path("c.yaml"), overrides)

    return from_text


@pytest.fixture
def entries(plan):
    """The entries of one benchmark, given as the inside of a flow mapping."""
    return lambda keys, top="", **overrides: (
        plan(f"{top}\nbenchmarks: [{{name: b, {keys}}}]", **overrides).cells
    )


@pytest.fixture
def four_gpus(monkeypatch):
    gpus = [nvml.Gpu(f"GPU-{letter * 4}", "Test GPU", "580.1") for letter in "abcd"]
    monkeypatch.setattr(nvml, "installed_gpus", lambda: gpus)
    return gpus
