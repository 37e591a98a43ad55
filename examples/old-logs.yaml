# What do logs that you already have say about scaling? This example trains nothing. It reads logs that
# own-script.yaml wrote on two cores. Run it from the repository's root. See docs/logs.md.
benchmarks:
  - name: old_logs
    # The names in braces take each log's settings from its file name.
    logs: examples/old-logs/batch{batch_size}-{workers}workers-run{repeat}.log
    device: cpu
    metrics:
      throughput: {pattern: 'Speed: (\S+) samples/sec', skip: 1, reduce: harmonic, across_ranks: sum, unit: samples/s}
