# How fast does a tiny Llama of 3 million random weights train on one CPU core, and on two?
# It needs PyTorch and transformers. See docs/language-models.md.
benchmarks:
  - name: tiny-llama
    model: hf:llama
    model_args:
      hidden_size: 128
      intermediate_size: 384
      num_hidden_layers: 4
      num_attention_heads: 4
      num_key_value_heads: 2
      vocab_size: 8192
    sequence_length: 128
    batch_size: 4
    device: cpu
    workers: [1, 2]
    seconds: 2
