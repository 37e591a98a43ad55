"""Each of two ranks runs this. It prints a line of JSON for each way of using Horovod with Keras 3."""

import gc
import hashlib
import json
from functools import cache

import horovod.keras
import horovod.tensorflow as hvd
import horovod.tensorflow.keras as hvd_keras
import keras
import numpy as np
import tensorflow as tf

gc.freeze()  # or every collection would search all of TensorFlow
hvd.init()
RANK = hvd.rank()
X = np.random.default_rng(0).normal(size=(2, 8, 4)).astype("float32")
Y = X.sum(axis=-1, keepdims=True)


def net(seed=RANK, **options):
    keras.utils.set_random_seed(seed)
    layers = [keras.layers.Dense(3, "tanh", **options), keras.layers.Dense(1, **options)]
    return keras.Sequential([keras.Input((4,)), *layers])


def sgd():
    return keras.optimizers.SGD(0.1, momentum=0.5)


def fitted(model, optimizer, *callbacks, x=X[RANK], y=Y[RANK], **options):
    if optimizer:
        model.compile(optimizer, "mse", **options)
    model.fit(x, y, batch_size=len(x), epochs=3, shuffle=False, verbose=0, callbacks=list(callbacks))
    return model


def flat(variables):
    return np.concatenate([np.ravel(variable.numpy()) for variable in variables])


def digest(variables):
    return hashlib.sha256(flat(variables).tobytes()).hexdigest()


@cache
def weights_of_one_process(optimizer):
    return flat(fitted(net(0), optimizer(), x=X.reshape(-1, 4), y=Y.reshape(-1, 1)).weights)


def from_one_process(model, optimizer=sgd):
    """How far it is from plain Keras on both ranks' data."""
    return float(np.abs(flat(model.weights) - weights_of_one_process(optimizer)).max())


def fit():
    return from_one_process(fitted(net(0), hvd_keras.DistributedOptimizer(sgd())))


def fit_eagerly():
    return from_one_process(fitted(net(0), horovod.keras.DistributedOptimizer(sgd()), run_eagerly=True))


def sum_in_groups():
    halved = keras.optimizers.SGD(0.05, momentum=0.5)
    return from_one_process(fitted(net(0), hvd.DistributedOptimizer(halved, op=hvd.Sum, groups=2)))


def tape():
    model, optimizer = net(), sgd()

    @tf.function
    def step():
        with tf.GradientTape() as own:
            loss = tf.reduce_mean((model(X[RANK]) - Y[RANK]) ** 2)
        gradients = hvd.DistributedGradientTape(own).gradient(loss, model.trainable_variables)
        optimizer.apply_gradients(zip(gradients, model.trainable_variables, strict=True))

    hvd.broadcast_variables(model.variables, root_rank=0, inplace=True)
    for _ in range(3):
        step()
    hvd.broadcast_variables(optimizer.variables, root_rank=0)
    return from_one_process(model)


def callbacks():
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dropout(0.1, seed=RANK), net()])
    ours = horovod.keras.callbacks
    warm_up = ours.LearningRateWarmupCallback(initial_lr=0.1, warmup_epochs=2)
    optimizer = hvd_keras.DistributedOptimizer(sgd())
    fitted(model, optimizer, ours.BroadcastGlobalVariablesCallback(0), ours.MetricAverageCallback(), warm_up)
    seen = model.history.history
    state = digest(model.weights + optimizer.variables())
    return {"state": state, "loss": seen["loss"], "rates": seen["lr"], "seeds": digest(model.variables)}


def momentum_correction():
    """The rate doubles before the second step, and the velocity must double with it."""
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, None, False, "zeros")])
    model.compile(hvd_keras.DistributedOptimizer(sgd()), lambda _, output: output)
    doubling = hvd_keras.callbacks.LearningRateScheduleCallback(0.1, lambda epoch: 2**epoch)
    model.fit(np.ones((1, 1)), np.ones((1, 1)), epochs=2, verbose=0, callbacks=[doubling])
    return model.get_weights()[0].item()


def overflow_on_one_rank():
    optimizer = hvd_keras.DistributedOptimizer(sgd())
    model = net(0, dtype="mixed_float16")
    fitted(model, keras.optimizers.LossScaleOptimizer(optimizer, 64), y=Y[RANK] * (1 + 3e3 * RANK))
    return {"state": digest(model.weights), "scale": float(model.optimizer.dynamic_scale)}


def sparse_and_local():
    keras.utils.set_random_seed(0)
    words, head = keras.layers.Embedding(5, 2), keras.layers.Dense(1)
    model = keras.Sequential([keras.Input((1,), dtype="int32"), words, keras.layers.Flatten(), head])
    before = digest(words.weights)
    optimizer = horovod.keras.PartialDistributedOptimizer(sgd(), local_layers=head)
    fitted(model, optimizer, x=np.full((8, 1), RANK))
    return {
        "shared": digest(words.weights),
        "moved": digest(words.weights) != before,
        "own": digest(head.weights),
    }


def saved_and_loaded():
    fitted(net(0), hvd_keras.DistributedOptimizer(sgd())).save(file := f"rank{RANK}.keras")
    is_plain = type(keras.models.load_model(file).optimizer) is keras.optimizers.SGD
    model = fitted(hvd_keras.load_model(file), None)
    return {"state": digest(model.weights), "steps": int(model.optimizer.iterations), "is_plain": is_plain}


def resumed_on_one_rank():
    """As Horovod's examples resume. The loaded optimizer has its loss scaler inside, the other outside."""

    def as_in_a_new_process():
        keras.backend.clear_session()  # Horovod matches gradients by the names of their layers
        keras.config.set_dtype_policy("mixed_float16")
        (model := net()).compile(hvd_keras.DistributedOptimizer(sgd()), "mse")
        return model

    fitted(as_in_a_new_process(), None).save(file := f"half{RANK}.keras")
    model = hvd_keras.load_model(file) if RANK == 0 else as_in_a_new_process()
    fitted(model, None, hvd_keras.callbacks.BroadcastGlobalVariablesCallback(0))
    keras.config.set_dtype_policy("float32")
    return digest(model.weights)


def decay_without_biases():
    def adamw():
        (optimizer := keras.optimizers.AdamW(0.1, weight_decay=1.0)).exclude_from_weight_decay(None, ["bias"])
        return optimizer

    return from_one_process(fitted(net(0), hvd_keras.DistributedOptimizer(adamw())), adamw)


def steps_per_execution():
    model = net()
    model.compile(hvd_keras.DistributedOptimizer(sgd()), "mse", steps_per_execution=4)
    warm_up = hvd_keras.callbacks.LearningRateWarmupCallback(0.1, 1)
    local = hvd_keras.callbacks.BroadcastGlobalVariablesCallback(0, local_variables=model.weights[-1:])
    model.fit(X[RANK], Y[RANK], batch_size=2, epochs=2, verbose=0, callbacks=[warm_up, local])
    return float(model.optimizer.learning_rate)


def elastic_state():
    model = net()
    model.compile(hvd_keras.DistributedOptimizer(sgd()), "mse")
    state = hvd_keras.elastic.KerasState(model, epoch=RANK)
    state.sync()
    synced = digest(model.weights + model.optimizer.variables)
    fitted(model, None)
    trained = digest(model.weights + model.optimizer.variables)
    state.restore()
    is_restored = digest(model.weights + model.optimizer.variables) == synced != trained
    return {"synced": synced, "trained": trained, "epoch": state.epoch, "is_restored": is_restored}


def xla():
    fitted(net(), hvd_keras.DistributedOptimizer(sgd()), jit_compile=True)


def accumulation():
    hvd_keras.DistributedOptimizer(sgd(), backward_passes_per_step=2)


def named_groups():
    hvd_keras.DistributedOptimizer(sgd(), groups=[net().weights])


def sync_batch_norm():
    hvd.SyncBatchNormalization()


WORKING = [fit, fit_eagerly, sum_in_groups, tape, callbacks, momentum_correction, overflow_on_one_rank]
WORKING += [sparse_and_local, saved_and_loaded, resumed_on_one_rank, decay_without_biases]
WORKING += [steps_per_execution, elastic_state]
for check in WORKING:
    print("seen", check.__name__, json.dumps(check(), default=float))
for check in (xla, accumulation, named_groups, sync_batch_norm):
    try:
        check()
    except ValueError as error:
        print("seen", check.__name__, json.dumps(str(error)))
