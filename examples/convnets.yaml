# Where does the time of a pass go in the four nets of soumith/convnet-benchmarks, at its batch
# sizes? See the layer plots, and reports/layers.csv. On a CPU, lower the batch sizes.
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
