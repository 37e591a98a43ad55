# How do your own Horovod scripts scale? There is one for Keras 3 and one for Keras 2.
# Run it from the repository's root. See docs/horovod.md.
# The Keras 2 script needs: .venv/bin/pip install --no-deps -r envs/keras-2.txt
repeats: 3

defaults:
  launcher: horovod
  workers: [1, 2]
  require: ['^Weights: ']    # the scripts' last line; a run without it is invalid
  metrics:
    throughput: {pattern: '(\S+) samples/s', skip: 1, reduce: harmonic, across_ranks: sum, unit: samples/s}
    loss: {pattern: 'loss (\S+)', reduce: last, better: lower}

benchmarks:
  - name: keras_3
    command: "{python} examples/horovod_keras_3.py"
    inputs: [examples/horovod_keras_3.py]
  - name: keras_2
    command: "{python} examples/horovod_keras_2.py"
    inputs: [examples/horovod_keras_2.py]
    env: {TF_USE_LEGACY_KERAS: 1}
