"""What runs inside a worker. Needs only TensorFlow, NumPy and optionally Horovod."""
