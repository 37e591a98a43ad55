"""Our changes to Horovod's source release. A change here raises `RECIPE` or `BUILD` in __init__.py."""

import shutil
from pathlib import Path

from trainmark.system.folders import PACKAGE

# A file, a text that it must hold, and what takes the place of each occurrence.
Edit = tuple[str, str, str]

_TO_COMPILE: list[Edit] = [
    # GPU-only XLA ops, whose headers current TensorFlow no longer ships.
    (
        "horovod/tensorflow/CMakeLists.txt",
        'list(APPEND TF_SOURCES "${PROJECT_SOURCE_DIR}/horovod/tensorflow/xla_mpi_ops.cc")',
        "",
    ),
    # It takes its own path for a regular expression, which a plus sign in that path breaks.
    (
        "cmake/Utilities.cmake",
        'REGEX REPLACE "${PROJECT_SOURCE_DIR}(/)?"',
        'REPLACE "${PROJECT_SOURCE_DIR}/"',
    ),
    # Debug symbols and the unused copies of Gloo would more than double the time.
    ("setup.py", "else 'RelWithDebInfo'", "else 'Release'"),
    ("setup.py", "['--config', config]", "['--config', config, '--target', 'tensorflow']"),
]

# The connections that carry the gradients forget HOROVOD_GLOO_IFACE, and use the address of the host's name.
_KEEP_THE_INTERFACE: Edit = (
    "horovod/common/gloo/gloo_context.cc",
    "assert(global_context.IsEnabled());",
    "assert(global_context.IsEnabled());\n  gloo_iface_ = global_context.gloo_iface_;",
)

_CORE, _FUNCTIONS, _ELASTIC, _BATCH_NORM = (
    f"horovod/tensorflow/{name}.py" for name in ("__init__", "functions", "elastic", "sync_batch_norm")
)
_KERAS, _CALLBACKS = "horovod/_keras/__init__.py", "horovod/_keras/callbacks.py"
_BACKEND = "from tensorflow.keras import backend as K"
_OPTIMIZER = """    if keras_3.is_keras_3(optimizer):
        reduce = hvd._make_allreduce_grads_fn(
            name or "Distributed" + type(keras_3.innermost(optimizer)).__name__, device_dense, device_sparse,
            compression, sparse_as_dense, op, gradient_predivide_factor, groups, process_set)
        return keras_3.distributed_optimizer(
            optimizer, reduce, process_set, scale_local_gradients, backward_passes_per_step)

"""
_MOMENTUM = """        if self.momentum_correction and old_lr:
            if keras_3.scale_velocities(self.model.optimizer, new_lr / old_lr):
                return
"""
# With steps_per_execution, no callback sees the warm-up's last step.
_END_OF_WARM_UP = """        if epoch == self.end_epoch - 1 and keras_3.is_keras_3(self.model):
            self._adjust_learning_rate(self.end_epoch - 1 / self.steps_per_epoch)
"""
_PUBLIC_CALLBACKS = "horovod/keras/callbacks.py", "horovod/tensorflow/keras/callbacks.py"


def _before(file: str, text: str, added: str) -> Edit:
    return file, text, added + text


_FOR_KERAS_3: list[Edit] = [
    *(
        _before(file, "\nimport tensorflow as tf\n", "\nfrom horovod import keras_3")
        for file in (_CORE, _FUNCTIONS, _ELASTIC, _BATCH_NORM, _KERAS, _CALLBACKS)
    ),
    # Only tf.keras still has get_value and its kin, and it follows TF_USE_LEGACY_KERAS.
    ("horovod/tensorflow/keras/__init__.py", "from keras import backend as K", _BACKEND),
    ("horovod/tensorflow/keras/callbacks.py", "from keras import backend as K", _BACKEND),
    ("horovod/keras/callbacks.py", "import keras.backend as K", _BACKEND),
    # Variables and tapes.
    _before(
        _FUNCTIONS, "    if inplace:\n", "    variables, inplace = keras_3.to_broadcast(variables, inplace)\n"
    ),
    (
        _FUNCTIONS,
        "var.assign(broadcast(var, root_rank, process_set=process_set))\n\n",
        "var.assign(broadcast(var, root_rank, keras_3.broadcast_name(var), process_set=process_set))\n\n",
    ),
    (_CORE, "add(source.ref())", "add(keras_3.plain(source).ref())"),
    (_CORE, "is_local_source = s.ref()", "is_local_source = keras_3.plain(s).ref()"),
    (_CORE, "vars_to_refs(groups)", "vars_to_refs(keras_3.checked_groups(groups))"),
    _before(
        _CORE,
        "gradients = super(self.__class__, self).gradient(",
        "keras_3.refuse_xla(self.process_set.size())\n"
        "            sources = tf.nest.map_structure(keras_3.plain, sources)\n            ",
    ),
    # Optimizers.
    _before(_KERAS, "    class _DistributedOptimizer(", _OPTIMIZER),
    _before(
        _CORE,
        "optimizer=optimizer,\n            name=name,\n            device_dense",
        "op=op, groups=groups, ",
    ),
    (
        _KERAS,
        "return keras.models.load_model(filepath, custom_objects=horovod_objects)",
        "model = keras.models.load_model(filepath, custom_objects=horovod_objects)\n"
        "    return keras_3.with_distributed_optimizer(model, wrap_optimizer)",
    ),
    # Callbacks.
    (_CALLBACKS, "var.ref()", "keras_3.plain(var).ref()"),
    (
        _CALLBACKS,
        "self.model.optimizer.variables()",
        "keras_3.variables_of(self.model.optimizer, self.model)",
    ),
    (
        _CALLBACKS,
        "self.backend.set_value(self.model.optimizer.lr, new_lr)",
        "self.model.optimizer.learning_rate = new_lr",
    ),
    (_CALLBACKS, "optimizer.lr", "optimizer.learning_rate"),
    _before(_CALLBACKS, "        if hasattr(self.model.optimizer, 'momentum')", _MOMENTUM),
    _before(_CALLBACKS, "        super(LearningRateWarmupCallbackImpl, self).on_epoch_end(", _END_OF_WARM_UP),
    *(
        _before(
            file,
            "        if local_variables is None:\n",
            "        local_variables = tf.nest.map_structure(_impl.keras_3.plain, local_variables)\n",
        )
        for file in _PUBLIC_CALLBACKS
    ),
    # Elastic state. Errors other than Horovod's own would end the training as if it had finished.
    (_ELASTIC, "self.optimizer.variables()", "keras_3.variables_of(self.optimizer, self.model)"),
    (_ELASTIC, "(optimizer.variables()", "(keras_3.variables_of(optimizer, model)"),
    _before(_ELASTIC, "'HorovodAllreduce' in e.message", "'HorovodGrouped' in e.message or "),
    (_ELASTIC, "raise HorovodInternalError(e)\n", "raise HorovodInternalError(e)\n            raise\n"),
    _before(_BATCH_NORM, "if fused in (True, None):", "keras_3.refuse_sync_batch_norm(self)\n    "),
]


def edit_source(source: Path, version: str, more: list[Edit]) -> None:
    shutil.copy(PACKAGE / "train/backends/tensorflow/horovod_on_keras_3.py", source / "horovod/keras_3.py")
    named = "horovod/__init__.py", "__version__ = ", f"__version__ = {version!r}  # from "
    for name, old, new in [*_TO_COMPILE, _KEEP_THE_INTERFACE, *_FOR_KERAS_3, named, *more]:
        text = (source / name).read_text()
        assert old in text, f"{name} lacks {old!r}"
        (source / name).write_text(text.replace(old, new))
