# How does ResNet50 scale over this machine's GPUs, and what do mixed precision, XLA and a
# compressed all-reduce add? Synthetic data keeps the input pipeline out of the answer.
repeats: 5
defaults: {model: ResNet50, batch_size: 32, seconds: 30}

benchmarks:
  - name: scaling
    gpus: [1, 2, 4, 8]
    fp16_allreduce: [false, true]

  - name: arithmetic
    mode: [hybrid, xla]
    precision: [float32, mixed_float16, mixed_bfloat16]
