"""A script on another Horovod than ours gives no number where Keras 3 lets its ranks train apart."""

from pathlib import Path

import pytest

from trainmark.provenance.horovod_scripts import why_not_launched, why_unsynchronised
from trainmark.schema.run import Loaded, Run
from trainmark.schema.settings import CommandSettings
from trainmark.schema.spec import Spec

FOREIGN = {"horovod": "0.28.1", "keras": "3.16.0"}
WRAPS = "import horovod.tensorflow.keras as hvd\nhvd.DistributedOptimizer(tf.keras.optimizers.SGD())\n"
LEGACY = {"env": {"TF_USE_LEGACY_KERAS": "1"}}


def reason(script=WRAPS, packages=FOREIGN, **keys):
    Path("a.py").write_text(script)
    spec = Spec("cell", CommandSettings(**{"command": "python a.py", "workers": 2} | keys), {}, {}, None)
    return str(why_unsynchronised(spec, Run("ok", packages=packages, code={"a.py": "0"})) or "")


@pytest.mark.parametrize(
    "case",
    [
        {},
        {"workers": 1, "command": "horovodrun -np 2 python a.py"},
        {"script": f"import keras\n{WRAPS}", **LEGACY},
        {"script": f"{WRAPS}hvd.allreduce(loss)"},
        {"script": "import horovod.keras, a_library\na_library.train()"},
        {
            "script": "",
            "command": "python -c 'import os, horovod.keras as hvd; hvd.DistributedOptimizer(sgd)'",
        },
    ],
)
def test_ranks_that_train_apart_are_refused_with_the_remedy(case):
    assert "does not synchronise the ranks. To get ours, run: pip uninstall horovod" in reason(**case)


@pytest.mark.parametrize(
    "case",
    [
        {"packages": FOREIGN | {"horovod": "0.28.1+trainmark.2"}},
        {"packages": FOREIGN | {"keras": "2.15.0"}},
        LEGACY,
        {"setup": ["export TF_USE_LEGACY_KERAS=1"]},
        {"script": f"os.environ['TF_USE_LEGACY_KERAS'] = '1'\n{WRAPS}"},
        {"workers": 1},
        {"workers": 1, "command": "horovodrun -np {workers} python a.py"},
        {"script": "import horovod.tensorflow as hvd # DistributedOptimizer\nhvd.DistributedGradientTape"},
        {"script": "from horovod.tensorflow import grouped_allreduce"},
        {"script": "import horovod.torch as hvd\nhvd.DistributedOptimizer(sgd)"},
        {"script": "import keras"},
    ],
)
def test_a_script_that_synchronises_or_has_no_use_for_horovod_is_not(case):
    assert reason(**case) == ""


def test_only_what_a_watched_run_has_loaded_counts():
    Path("a.py").write_text(WRAPS)
    Path("b.py").write_text("import horovod.tensorflow as hvd\nhvd.allreduce(gradient)")
    spec = Spec("cell", CommandSettings(command="python -m train", workers=2), {}, {}, None)
    both = dict.fromkeys(["a.py", "b.py"], "0")
    loaded = Run("ok", packages=FOREIGN, inputs=both, imports=dict.fromkeys(FOREIGN, "site-packages"))
    assert why_unsynchronised(spec, loaded, opened=["a.py"])
    assert not why_unsynchronised(spec, loaded, opened=["b.py"])
    assert not why_unsynchronised(spec, Run("ok", packages=FOREIGN, inputs=both), opened=["a.py"])


def test_the_record_tells_of_ranks_and_of_a_keras_that_the_text_does_not_show():
    Path("a.py").write_text(WRAPS)
    spec = Spec("cell", CommandSettings(command="python a.py"), {}, {}, None)
    imports = dict.fromkeys(["horovod", "torch"], "site-packages")

    def is_refused(**loaded):
        run = Run("ok", packages=FOREIGN, imports=imports, loaded=Loaded(**loaded))
        return bool(why_unsynchronised(spec, run, opened=["a.py"]))

    assert is_refused(ranks=2, source_packages=["keras"])
    assert not is_refused(ranks=1, source_packages=["keras"])
    assert not is_refused(ranks=2, source_packages=[])


def test_the_verdict_that_the_runner_stored_outlasts_the_scripts():
    spec = Spec("cell", CommandSettings(command="python gone.py", workers=2), {}, {}, None)
    assert why_unsynchronised(spec, Run("ok", packages=FOREIGN, unsynchronised="a sentence"))
    assert not why_unsynchronised(spec, Run("ok", packages=FOREIGN, unsynchronised=""))


def test_horovodrun_does_not_start_such_a_script():
    Path("a.py").write_text(WRAPS)
    assert "does not synchronise" in why_not_launched(["-np", "2", "python", "a.py"], FOREIGN).cause
    assert not why_not_launched(["-np", "1", "python", "a.py"], FOREIGN)
    assert not why_not_launched(["--check-build"], FOREIGN)
