# What does a lost worker cost, and what does committing more often buy?
repeats: 3
defaults: {model: mnist_cnn, dataset: mnist_5k, strategy: horovod_elastic, epochs: 3}

benchmarks:
  - name: lose_a_worker
    workers: 2
    strategy_args: [{commit_every: 5}, {commit_every: 50}]
    faults: [{kill: 1, step: 88}]

  - name: gain_a_worker
    workers: 1
    mode: [hybrid, keras]
    faults: [{join: 1, step: 60}]
