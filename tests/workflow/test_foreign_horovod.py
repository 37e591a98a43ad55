"""A run on a Horovod of the user's own, beside Keras 3."""

from project import RATE

# Only its version and its place matter here, so a package with two empty functions stands in for a build.
PACKAGE = {
    "horovod/__init__.py": "",
    "horovod/keras.py": "def DistributedOptimizer(): ...\ndef DistributedGradientTape(): ...",
    "horovod-0.28.1.dist-info/METADATA": "Name: horovod\nVersion: 0.28.1\n",
    "horovod-0.28.1.dist-info/RECORD": "horovod/__init__.py,,\nhorovod/keras.py,,\n",
}
SCRIPTS = {
    "wraps": "import horovod.keras as hvd\nhvd.DistributedOptimizer()",
    "tape": "import horovod.keras as hvd\nhvd.DistributedGradientTape()",
    "unused": "import sys\nif sys.argv[1:]:\n    import wraps",
}


def test_only_the_script_whose_ranks_train_apart_gives_no_number(project):
    for name, text in PACKAGE.items():
        (path := project / "site-packages" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    for name, text in SCRIPTS.items():
        (project / f"{name}.py").write_text(f"{text}\nprint('rate 1')")
    metrics = {"throughput": RATE["throughput"] | {"across_ranks": "sum"}}
    project.configure(
        *({"name": name, "command": f"{{python}} {name}.py", "launcher": "srun"} for name in SCRIPTS),
        defaults={"device": "cpu", "workers": 2, "env": {"PYTHONPATH": "site-packages"}, "metrics": metrics},
    )
    project.measure(passes=False)
    assert project.statuses() == {"wraps": "invalid", "tape": "ok", "unused": "ok"}
    refused = project.row("summary", benchmark="wraps")
    assert (refused["value"], "TF_USE_LEGACY_KERAS=1" in refused["reason"]) == ("", True)
