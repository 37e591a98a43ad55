# How does the batch size change the speed of your own loop? The script calls trainmark.timed, so the config
# needs no pattern for its output. Run it from the repository's root. See docs/timed.md.
repeats: {within: 5%, max: 10}    # until the result is known to 5%, but at most 10 times

benchmarks:
  - name: own_loop
    command: "{python} examples/own_loop.py --batch-size {batch_size}"
    inputs: [examples/own_loop.py]
    device: cpu
    launcher: srun    # starts the command once for each worker, with or without Slurm
    workers: [1, 2]
    batch_size: [8, 64]
    seconds: 1
    paired: true      # the runs take turns, so that the machine's noise cancels
