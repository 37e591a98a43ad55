# What does it cost when a worker dies or joins during training? commit_every is the number of steps between
# the saved states to which the run can return. See "Faults" in docs/strategies.md.
repeats: 3
defaults: {model: mnist_cnn, dataset: mnist_5k, strategy: horovod_elastic, epochs: 3}

benchmarks:
  - name: lose_a_worker
    workers: 2
    strategy_args: [{commit_every: 5}, {commit_every: 50}]
    faults: [{kill: 1, step: 88}]    # worker 1 is killed after step 88

  - name: gain_a_worker
    workers: 1
    mode: [hybrid, keras]
    faults: [{join: 1, step: 60}]    # one more worker joins at step 60
