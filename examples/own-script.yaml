# How does your own script scale, and what does its batch size change? Any framework will do: this one
# needs nothing but Python. Run it from the top folder. docs/commands.md explains every key.
repeats: 3

benchmarks:
  - name: own_script
    command: "{python} examples/own_script.py --batch-size {batch_size} --lr {lr} --seed {seed}"
    inputs: [examples/own_script.py]
    device: cpu
    launcher: srun                      # once for each worker, with or without Slurm
    workers: [1, 2]
    batch_size: [8, 64]
    params: {lr: 0.1}
    require: ['^done$']
    metrics:
      throughput: {pattern: 'Speed: (\S+) samples/sec', skip: 1, reduce: harmonic, across_ranks: sum, unit: samples/s}
      loss: {pattern: 'loss=(\S+)', reduce: last, better: lower}
