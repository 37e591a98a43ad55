"""Built-in training with TensorFlow and Keras. Nothing outside this folder imports either."""
