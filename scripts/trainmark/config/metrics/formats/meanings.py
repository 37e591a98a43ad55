"""What the metrics mean that only log formats have. The others are named like one of trainmark's own."""

MEANINGS = {
    "bus_bandwidth": "The average bus bandwidth over all message sizes.",
    "data_time": "The part of a step that went to waiting for input.",
    "forward_backward_time": "The time of a forward and a backward pass.",
    "hardware_tflops": "Like `tflops`, but it counts activations that are computed again.",
    "iteration_time": "The mean time of one micro-batch.",
    "overall_throughput": "The throughput of the whole run, including evaluation.",
    "peak_bus_bandwidth": "The highest out-of-place bus bandwidth at any message size.",
    "step_throughput": "The average of the rates that the steps print.",
    "step_time_with_validation": "A step's time as Keras prints it, which includes validation.",
    "time_to_train": "The time from MLPerf's `run_start` to its `run_stop`.",
    "tokens_per_second_per_worker": "The tokens of one worker in a second.",
    "validation_bpb": "The validation loss in bits per byte.",
    "world_size": "The number of workers that the log states. It must equal `workers`.",
}
