# Under Horovod every rank prints the same total, so it is not summed.
detect: 'images/sec: \S+ \+/- |total images/sec:'
metrics:
  throughput: {pattern: 'total images/sec: (\S+)', reduce: last, across_ranks: first, unit: samples/s, better: higher}
  step_throughput: {pattern: '^\d+\s+images/sec: (\S+)', unit: samples/s, better: higher, optional: true}
  train_loss: {pattern: '\(jitter = \S+\)\s+(\S+)', reduce: last, better: lower, optional: true}
