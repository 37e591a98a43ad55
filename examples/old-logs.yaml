# What do the logs that you already have say about scaling? Nothing runs here. Run it from the top folder.
# These logs are the output of `trainmark synthetic` on two cores. docs/logs.md explains the path.
benchmarks:
  - name: old_logs
    logs: examples/old-logs/{model}-{workers}workers-run{repeat}.log
    device: cpu
    format: horovod
