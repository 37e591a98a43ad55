# model.fit of Keras 2 and 3, with verbose 1 or 2. It prints no batch size, and so no throughput.
# The lines of evaluate and predict look like those of an epoch, hence `after`.
detect: '^Epoch \d+/\d+$|^\s*\d+/\d+ .*s/(?:step|epoch)'
metrics:
  step_time: {pattern: '^\s*(?P<steps>\d+)/(?P=steps) .* (?P<value>\d+[mu]?s)/step', after: '^Epoch \d+/\d+', reduce: median, unit: ms, better: lower, optional: true}
  epoch_time: {pattern: '^\s*(?P<steps>\d+)/(?P=steps) (?:\S+ )?(?:- )?(?P<value>\d+)s\b', after: '^Epoch \d+/\d+', unit: s, better: lower}
  total_training_time: {pattern: '^\s*(?P<steps>\d+)/(?P=steps) (?:\S+ )?(?:- )?(?P<value>\d+)s\b', after: '^Epoch \d+/\d+', reduce: total, unit: s, better: lower}
  train_loss: {pattern: '^\s*(?P<steps>\d+)/(?P=steps) .* - loss: (?P<value>\S+)', after: '^Epoch \d+/\d+', reduce: last, better: lower}
  train_accuracy: {pattern: '^\s*(?P<steps>\d+)/(?P=steps) .* - (?:sparse_categorical_|categorical_|binary_)?acc(?:uracy)?: (?P<value>\S+)', after: '^Epoch \d+/\d+', reduce: last, better: higher, optional: true}
  validation_loss: {pattern: ' - val_loss: (\S+)', reduce: last, better: lower, optional: true}
  validation_accuracy: {pattern: ' - val_(?:sparse_categorical_|categorical_|binary_)?acc(?:uracy)?: (\S+)', reduce: last, better: higher, optional: true}
