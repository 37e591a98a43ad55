# yaml-language-server: $schema=docs/config.schema.json
# The default benchmarks, which `make run` measures. They need no GPU and no data download.
# docs/config.md explains how to write a config, and docs/reference/keys.md lists every key.
# After an edit, `trainmark plan config.yaml` shows what would run.
repeats: 3

benchmarks:
  # How do eager and graph execution compare, and what does a second worker add?
  - name: modes
    device: cpu
    model: [mnist_cnn, mnist_mlp]   # every combination of the listed values is measured
    mode: [imperative, hybrid]      # eager execution, and tf.function
    strategy: horovod
    workers: [1, 2]
    batch_size: 64                  # per worker
    warmup: 3                       # steps that are not timed
    seconds: 2                      # how long each run is timed
    paired: true                    # the runs of one model take turns, so that the machine's noise cancels
    repeats: 5

  # Does distributed training still learn? It trains on 4,000 real digits, and validates on 1,000.
  - name: digits
    device: cpu
    model: mnist_cnn
    dataset: mnist_5k
    workers: 2
    warmup: 3
    epochs: 2

  # How does ResNet50 scale? Any count of GPUs that this machine lacks is skipped.
  - name: resnet50
    model: ResNet50
    gpus: [1, 2, 4, 8]
    batch_size: 32
    seconds: 20
