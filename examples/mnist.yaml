# Does a second worker shorten the way to 98% on MNIST, and not only the step?
# The data set is fetched once. Offline, add data_path to the defaults.
repeats: 3
defaults: {model: mnist_cnn, dataset: mnist, batch_size: 64}

benchmarks:
  - name: to_98_percent
    workers: [1, 2]
    target: {validation_accuracy: 0.98}
    epochs: 10    # at most
