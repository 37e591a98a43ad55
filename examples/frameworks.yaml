# Is this model faster in TensorFlow or in PyTorch? Both train the same layers on the same batches.
# It needs both frameworks. See "Comparing with TensorFlow" in docs/pytorch.md.
repeats: {within: 5%, max: 10}    # until the result is known to 5%, but at most 10 times

benchmarks:
  - name: frameworks
    model: resnet20
    framework: [tensorflow, torch]
    mode: [imperative, hybrid]
    strategy: single
    batch_size: 64
    seconds: 3
    paired: true    # the runs take turns, so that the machine's noise cancels
