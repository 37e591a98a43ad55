# Which layers take the time in four classic convnets? The models and batch sizes are those of
# soumith/convnet-benchmarks. The result is in the report's layer plots, and in reports/layers.csv.
# On a CPU, lower the batch sizes.
repeats: 3

benchmarks:
  - name: convnets
    strategy: single
    profile: layers
    steps: 20
    cases:
      - {model: alexnet, batch_size: 128}
      - {model: overfeat, batch_size: 128}
      - {model: vgg_a, batch_size: 64}
      - {model: googlenet, batch_size: 128}
