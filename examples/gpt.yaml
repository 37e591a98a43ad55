# How much slower is GPT-2 small under FSDP than under DDP, and how much of the GPUs' peak does it use?
# It needs PyTorch and GPUs. For several nodes, see docs/clusters.md.
repeats: 3

benchmarks:
  - name: gpt
    framework: torch
    model: gpt
    mode: compile
    precision: mixed_bfloat16
    strategy: [ddp, fsdp]
    gpus: [1, 2, 4, 8]
    batch_size: 8
    seconds: 20
