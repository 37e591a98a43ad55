# Does a second worker reach 98% accuracy on MNIST sooner, or does it only raise the throughput?
# The data set is downloaded once. Without internet, add data_path to the defaults, with the path of a copy.
repeats: 3
defaults: {model: mnist_cnn, dataset: mnist, batch_size: 64}

benchmarks:
  - name: to_98_percent
    workers: [1, 2]
    target: {validation_accuracy: 0.98}
    epochs: 10    # at most
