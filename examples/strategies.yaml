# Which of TensorFlow's distribution strategies is fastest on this machine, and why does each not scale better?
# A worker is a GPU if there are any, and otherwise a CPU core. See docs/strategies.md and docs/diagnosis.md.
repeats: 3
defaults: {model: mnist_cnn, batch_size: 64, seconds: 5, workers: [1, 2]}

benchmarks:
  - name: strategies
    paired: true                      # the strategies take turns, as far as they can be paused
    cases:
      - strategy: [horovod, horovod_elastic, horovod_ray, mirrored, multi_worker, central_storage]
        profile: breakdown
      - strategy: parameter_server    # it is asynchronous, so a breakdown is not possible
