# How do your own PyTorch and JAX scripts compare with the built-in model? All three train mnist_mlp.
# It needs PyTorch and JAX. Run it from the repository's root. See "Your own script" in docs/pytorch.md.
repeats: {within: 5%, max: 10}    # until the result is known to 5%, but at most 10 times

benchmarks:
  - name: scripts
    batch_size: 64
    seconds: 2
    paired: true
    flops_per_sample: 4012032    # so that the scripts get TFLOP/s too
    cases:
      - {label: built-in, framework: torch, model: mnist_mlp, optimizer: sgd}
      - label: my DDP script
        launcher: torchrun
        command: examples/torchrun_script.py --batch-size {batch_size}
        inputs: [examples/torchrun_script.py]
      - label: my JAX script
        command: "{python} examples/jax_script.py --batch-size {batch_size}"
        inputs: [examples/jax_script.py]
