# Horovod's synthetic benchmarks, and `trainmark synthetic`.
detect: '[Ii]mg/sec per [CG]PU'
metrics:
  throughput: {pattern: 'Total img/sec on \d+ \w+\(s\): (\S+)', reduce: last, across_ranks: first, unit: samples/s, better: higher}
  throughput_per_worker: {pattern: 'Iter #\d+: (\S+) img/sec', unit: samples/s, better: higher, optional: true}
  world_size: {pattern: 'Total img/sec on (\d+) ', reduce: last}
