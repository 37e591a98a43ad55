# How do TensorFlow's execution modes compare over a whole training? This trains ResNet50 on CIFAR-10 and an
# LSTM on the Penn Treebank, each in three modes. It takes hours on eight GPUs. For a first look, replace each
# `epochs` with `steps: 5`.
#
# If you come from dl_benchmark, these are its six tasks. Its metrics speed, training_acc and validation_acc are
# called throughput, train_accuracy and validation_accuracy here. The others keep their names.
repeats: 3
defaults: {gpus: 8}

benchmarks:
  - name: resnet50_cifar10
    model: ResNet50
    dataset: cifar10
    mode: [symbolic, hybrid, imperative]
    batch_size: 32
    epochs: 20

  - name: lstm_ptb
    model: lstm
    model_args: {hidden_size: 650, embedding_size: 650, dropout: 0.5}
    dataset: ptb
    global_batch_size: 32
    cases:
      - {mode: symbolic, dataset_args: {buckets: [10, 20, 30, 40, 50, 60]}, epochs: 25}
      - {mode: [hybrid, imperative], epochs: 40}
