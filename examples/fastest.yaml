# Which of these 24 combinations trains fastest? Measuring all of them would take about a quarter of an hour
# on two cores. find_fastest drops the slow ones early, to finish within its budget. See docs/fastest.md.
repeats: 5

benchmarks:
  - name: mlp
    model: mnist_mlp
    strategy: single
    device: cpu
    seconds: 5
    mode: [imperative, hybrid, xla]
    optimizer: [sgd, adam]
    batch_size: [32, 128, 512, 2048]
    find_fastest: {budget: 2m}
