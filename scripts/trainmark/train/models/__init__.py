"""A model is a module with `build(name, shape, classes)`, which returns a Keras model of logits."""
