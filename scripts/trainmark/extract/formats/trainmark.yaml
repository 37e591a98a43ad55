# The log of built-in training. Rank 0 prints these, for all workers together.
detect: '^Final weights: \S+ on replica'
metrics:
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
  input_time: {pattern: '^Breakdown: input (\S+) ms', reduce: last, unit: ms, better: lower, optional: true}
  compute_time: {pattern: '^Breakdown: .* compute (\S+) ms', reduce: last, unit: ms, better: lower, optional: true}
  communication_time: {pattern: '^Breakdown: .* communication (\S+) ms', reduce: last, unit: ms, better: lower, optional: true}
  waiting_time: {pattern: '^Breakdown: .* waiting (\S+) ms', reduce: last, unit: ms, better: lower, optional: true}
  slowest_rank: {pattern: '^Slowest rank: (\S+)', reduce: last, optional: true}
  gradient_size: {pattern: '^Gradient size: (\S+) MiB', reduce: last, unit: MiB, optional: true}
  allreduce_time: {pattern: '^All-reduce alone: (\S+) ms', reduce: last, unit: ms, better: lower, optional: true}
  allreduce_bus_bandwidth: {pattern: '^All-reduce alone: .* (\S+) GB/s', reduce: last, unit: GB/s, better: higher, optional: true}
  recovery_time: {pattern: '^Recovered: .* in (\S+) s', reduce: max, unit: s, better: lower, optional: true}
  lost_steps: {pattern: '^Recovered: .* losing (\S+) steps', reduce: max, better: lower, optional: true}
  gpu_allocator_peak: {pattern: '^Allocator peak: (\S+) MiB', reduce: last, across_ranks: max, unit: MiB, better: lower, optional: true}
