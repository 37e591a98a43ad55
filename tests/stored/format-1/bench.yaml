repeats: 2
defaults: {device: cpu}
benchmarks:
  - {name: training, model: mnist_mlp, dataset: mnist_5k, workers: [1, 2], batch_size: 500, epochs: 1, warmup: 1}
  - name: command
    command: echo rate {x}{repeat}
    params: {x: [1]}
    metrics: {throughput: {pattern: 'rate (\S+)', unit: samples/s}}
  - {name: broken, command: exit 3, repeats: 1}
