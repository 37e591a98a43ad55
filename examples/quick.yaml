# How much faster is tf.function (hybrid) than eager execution (imperative)? This gives a first report in
# under a minute. It needs TensorFlow, but no GPU and no Horovod.
repeats: 6

benchmarks:
  - name: quick
    model: mnist_mlp
    mode: [imperative, hybrid]
    strategy: single
    warmup: 5       # steps that are not timed
    seconds: 1      # how long each run is timed
    paired: true    # the runs take turns, so that the machine's noise cancels
