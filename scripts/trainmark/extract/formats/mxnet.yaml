# Speedometer, Gluon's image classification, and the word language models.
detect: 'Epoch\[\d+\] (?:Batch|Time cost)|\[Epoch \d+\] (?:time cost|training:)'
metrics:
  throughput: {pattern: '(?:Speed:|\[Epoch \d+\] throughput) (\S+) samples/s', unit: samples/s, better: higher, optional: true}
  total_training_time: {pattern: '\] (?:Time cost=|time cost:? )([^\s,]+)', reduce: total, unit: s, better: lower, optional: true}
  train_accuracy: {pattern: '(?:Train-|training: )accuracy=([^\s,]+)', reduce: last, better: higher, optional: true}
  validation_accuracy: {pattern: '(?:Validation-|validation: )accuracy=([^\s,]+)', reduce: last, better: higher, optional: true}
  train_perplexity: {pattern: 'Train-[Pp]erplexity=(\S+)', reduce: last, better: lower, optional: true}
  validation_loss: {pattern: 'valid(?:ation)? loss ([^\s,]+)', reduce: last, better: lower, optional: true}
  validation_perplexity: {pattern: '(?:Validation-[Pp]erplexity=|val(?:id)? ppl )([^\s,]+)', reduce: last, better: lower, optional: true}
  test_loss: {pattern: 'test loss ([^\s,]+)', reduce: last, better: lower, optional: true}
  test_perplexity: {pattern: 'test ppl ([^\s,]+)', reduce: last, better: lower, optional: true}
