# MLPerf Training's :::MLLOG lines. A run that did not reach its target has no time to train.
detect: ':::MLLOG '
require: ['"key": "run_stop".*"status": "success"']
metrics:
  throughput: {pattern: '"key": "throughput", "value": ([^\s,]+)', across_ranks: first, unit: samples/s, better: higher, optional: true}
  time_to_train: {pattern: '"time_ms": (\d+), "event_type": "\w+", "key": "run_st(?:art|op)"', reduce: range, most: 2, scale: 0.001, unit: s, better: lower}
  validation_accuracy: {pattern: '"key": "eval_accuracy", "value": ([^\s,]+)', reduce: last, better: higher, optional: true}
