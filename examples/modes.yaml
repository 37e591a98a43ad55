# What does each execution mode cost in a whole training? These are the six tasks of dl_benchmark:
# ResNet50 on CIFAR-10 and an LSTM on the Penn Treebank, each in three modes. They take hours on
# eight GPUs; for a first look, put `steps: 5` in the place of each `epochs`.
#
# Its speed is `throughput` here, and its training_acc and validation_acc are `train_accuracy` and
# `validation_accuracy`. The other metrics keep their names.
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
