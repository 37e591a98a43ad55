# Reads the logs of a made-up program with a custom format, my_tool.toml, and trains nothing.
# Run it from the repository's root. See docs/formats.md.
benchmarks:
  - name: my_tool
    logs: examples/my-tool-logs/{workers}gpus.log
    device: gpu
    format: my_tool.toml
