# How long would 90 epochs of ImageNet take on 32 or 64 GPUs, and what would they cost? This example reads
# made-up logs, and trains nothing. `forecast` also works in a benchmark that trains with `gpus: [1, 2, 4, 8]`.
# Run it from the repository's root. See docs/questions.md.
benchmarks:
  - name: imagenet
    logs: examples/forecast-logs/{workers}gpus.log
    device: gpu
    metrics:
      throughput: {pattern: 'Speed: (\S+)', unit: images/s}
    # samples is the length of the whole training, and price is that of one GPU for one hour.
    forecast: {workers: [32, 64], samples: 115e6, price: 2.5}
