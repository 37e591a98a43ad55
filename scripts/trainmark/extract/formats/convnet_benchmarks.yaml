# The TensorFlow scripts of soumith/convnet-benchmarks.
detect: 'Forward(?:-backward)? across \d+ steps'
metrics:
  forward_time: {pattern: 'Forward across \d+ steps, (\S+)', reduce: last, scale: 1000, unit: ms, better: lower}
  forward_backward_time: {pattern: 'Forward-backward across \d+ steps, (\S+)', reduce: last, scale: 1000, unit: ms, better: lower, optional: true}
