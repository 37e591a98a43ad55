"""`trainmark submit` and `trainmark status`, on a real Slurm. tests/unit/test_submitting.py has the sizes."""

import json
import re
import signal
import subprocess
import sys

import pytest

from project import BIN, RATE, finish, wait_until

pytestmark = pytest.mark.slurm

ON_ALL_NODES = """\
from trainmark.workflow.slurm.whole_partition import run_on_all_nodes
print(run_on_all_nodes(lambda unavailable: ["show", *unavailable], partition="broken"), flush=True)
try:
    run_on_all_nodes(lambda unavailable: ["--version"], partition="closed")
except KeyboardInterrupt:
    pass
"""


def test_one_job_waits_outlives_an_edit_runs_and_is_followed_to_its_end(slurm, project):
    def trainmark(*arguments, passes=True):
        return finish(project.spawn(*slurm.prefix, BIN / "trainmark", *arguments), passes)

    project.env["MY_TOKEN"] = "hunter2-0123456789"
    waits = "touch began; until test -e go; do sleep 0.1; done; echo rate ${#MY_TOKEN}"
    project.configure(
        {"name": "auto", "command": waits, "metrics": RATE, "nodelist": "n2"},
        {"name": "cpu", "command": "echo rate 1", "device": "cpu", "metrics": RATE},
        defaults={},
    )
    submit = ["submit", "bench.yaml", "--partition", "held"]
    said = trainmark(*submit)
    job = re.match(r"Submitted job (\d+) for 2 runs: 1 node with 1 GPU in the partition held", said)[1]
    assert f"Job {job} already waits" in trainmark(*submit)
    assert slurm.ask("squeue", "-h", "-o", "%i|%j|%n") == [f"{job}|trainmark-bench|n2"]
    script = slurm.ask("scontrol", "write", "batch_script", job, "-")
    assert "bench.yaml" in script and "hunter2" not in str(
        [script, slurm.ask("scontrol", "show", "job", job)]
    )

    config = (project / "bench.yaml").read_text()
    (project / "bench.yaml").write_text(config.replace("rate 1", "rate 2"))
    wait_until(lambda: slurm.ask("squeue", "-h", "-o", "%r") == ["PartitionDown"])
    said = trainmark("status")
    assert f"Job {job} (bench.yaml) waits: its partition is down" in said
    assert "bench.yaml has changed since it was submitted" in said and "2 runs: 0 done, 2 due." in said

    with slurm.opened("held"):
        wait_until((project / "began").exists, 300)
    said = trainmark("status", "bench.yaml")
    assert f"Job {job} (bench.yaml) runs on n2" in said and re.search(r"Running:\n  \S+ r1 on n2\n", said)
    (project / "go").touch()
    wait_until(lambda: not slurm.ask("squeue", "-h"), 300)
    log = (project / f".snakemake/trainmark/submitted/{job}.log").read_text()
    assert "This job runs it as it was" in log
    assert not list(project.folder.glob(".snakemake/trainmark/submitted/*.yaml"))  # it holds the secret
    assert [project.value("throughput", benchmark=name) for name in ("auto", "cpu")] == [18, 1], log
    assert {record["job_id"] for record in project.records().values()} == {job}
    advised = json.loads((project / "results/plan.json").read_text())["command"]
    assert advised.endswith("trainmark submit bench.yaml --partition held --config")

    # The login node plans the same cells as the job did, also where it has no Slurm.
    (project / "bench.yaml").write_text(config)
    assert "Nothing is due" in trainmark(*submit)
    said = project.trainmark("status")
    assert f"Job {job} (bench.yaml) has finished" in said and "2 runs: 2 done." in said
    assert not list(project.folder.glob(".snakemake/trainmark/submitted/*.yaml"))


def test_a_refusal_by_sbatch_has_its_cause_and_leaves_no_job(slurm, project):
    project.configure({"name": "b", "command": "true", "resources": {"slurm_extra": "--licenses=none"}})
    command = [*slurm.prefix, BIN / "trainmark", "submit", "bench.yaml"]
    ended = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert ended.returncode == 2
    assert re.match(r"trainmark: sbatch refused the job: .*Invalid license", ended.stderr)
    assert not list(project.folder.glob(".snakemake/trainmark/submitted/*.json"))


def test_a_job_on_all_nodes_leaves_out_the_drained_says_why_it_waits_and_ends_on_ctrl_c(slurm, project):
    process, said = project.spawn(*slurm.prefix, sys.executable, "-c", ON_ALL_NODES), ""
    while "waits: its partition is down" not in said:
        said += next(process.stdout)
    assert "1 node with 2 GPUs in the partition broken, for at most 30 min" in said
    assert "\ntrainmark: " in said and "unavailable={'n3': 'drained: bad fan'}, exit_status=2" in said
    process.send_signal(signal.SIGINT)
    assert "Cancelled job" in finish(process, passes=True)
    assert not slurm.ask("squeue", "-h", "-p", "closed")
