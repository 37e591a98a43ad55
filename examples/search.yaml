# Which is the largest batch size that fits into memory, and which is the fastest?
# Run it from the repository's root. See docs/questions.md.
repeats: 3

benchmarks:
  - name: capped
    command: "{python} examples/memory_script.py {batch_size}"
    inputs: [examples/memory_script.py]
    device: cpu
    setup: ulimit -v 400000    # 400 MB stand in for a GPU's memory
    batch_size: {search: [8, 512]}
    metrics:
      throughput: {pattern: 'Speed: (\S+)', unit: samples/s}
  - name: resnet50             # skipped without a GPU
    model: ResNet50
    gpus: 1
    batch_size: {search: [16, 4096]}
