# The log of built-in training. Rank 0 prints these, for all workers together.
throughput: {pattern: '^Throughput: (\S+) samples/s', reduce: last, unit: samples/s, better: higher}
throughput_per_worker: {pattern: '^Throughput: .*, (\S+) per worker', reduce: last, unit: samples/s, better: higher}
step_time: {pattern: '^Step time: (\S+) ms', reduce: last, unit: ms, better: lower}
total_training_time: {pattern: '^Timed: .*, (\S+) s$', reduce: last, unit: s, better: lower}
startup_time: {pattern: '^Startup time: (\S+) s', reduce: last, unit: s, better: lower}
parameters: {pattern: '^Parameters: (\S+)', reduce: last}
train_loss: {pattern: '^Training loss ([^\s,]+)', reduce: last, better: lower}
train_accuracy: {pattern: '^Training loss \S+ accuracy (\S+),', reduce: last, better: higher, optional: true}
validation_loss: {pattern: '^Validation loss (\S+),', reduce: last, better: lower, optional: true}
validation_accuracy: {pattern: '^Validation loss \S+ accuracy (\S+),', reduce: last, better: higher, optional: true}
train_perplexity: {pattern: '^Training loss .* perplexity (\S+),', reduce: last, better: lower, optional: true}
validation_perplexity: {pattern: '^Validation loss .* perplexity (\S+),', reduce: last, better: lower, optional: true}
test_loss: {pattern: '^Test loss (\S+),', reduce: last, better: lower, optional: true}
test_accuracy: {pattern: '^Test loss \S+ accuracy (\S+),', reduce: last, better: higher, optional: true}
test_perplexity: {pattern: '^Test loss .* perplexity (\S+),', reduce: last, better: lower, optional: true}
epoch_time: {pattern: '^Epoch \d+: (\S+) s$', reduce: average, unit: s, better: lower, optional: true}
time_to_target: {pattern: '^Target: reached after (\S+) s', reduce: last, unit: s, better: lower, optional: true}
forward_time: {pattern: '^Whole net: forward (\S+) ms', reduce: last, unit: ms, better: lower, optional: true}
backward_time: {pattern: '^Whole net: .* backward (\S+) ms', reduce: last, unit: ms, better: lower, optional: true}
