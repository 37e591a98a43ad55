# How does your own script scale, and how does the batch size change its speed? The script can use any
# framework, and this one needs only Python. Run it from the repository's root. See docs/commands.md.
repeats: 3

benchmarks:
  - name: own_script
    command: "{python} examples/own_script.py --batch-size {batch_size} --lr {lr} --seed {seed}"
    inputs: [examples/own_script.py]
    device: cpu
    launcher: srun         # starts the command once for each worker, with or without Slurm
    workers: [1, 2]
    batch_size: [8, 64]
    params: {lr: 0.1}
    require: ['^done$']    # a run whose log lacks this line is invalid
    metrics:
      # Each rank prints its own rate, so they are summed. The first epoch is skipped as warm-up.
      throughput: {pattern: 'Speed: (\S+) samples/sec', skip: 1, reduce: harmonic, across_ranks: sum, unit: samples/s}
      loss: {pattern: 'loss=(\S+)', reduce: last, better: lower}
