# What does tf.function gain over eager execution? A first report in under a minute, without Horovod.
repeats: 2

benchmarks:
  - name: quick
    model: mnist_mlp
    mode: [imperative, hybrid]
    strategy: single
    warmup: 20
    seconds: 1
