# How fast does one node of 8 GPUs train the shape of Llama 3 8B, and what does tensor parallelism cost?
# The weights are random, so nothing is downloaded. It needs PyTorch, transformers, and 80 GB on each GPU.
# See docs/language-models.md.
repeats: 3

benchmarks:
  - name: llama-8b
    model: hf:llama
    model_args:
      hidden_size: 4096
      intermediate_size: 14336
      num_hidden_layers: 32
      num_attention_heads: 32
      num_key_value_heads: 8
      vocab_size: 128256
      max_position_embeddings: 8192
    sequence_length: 8192
    gpus: 8
    strategy: fsdp
    precision: mixed_bfloat16
    activation_checkpointing: true
    seconds: 30
    cases:
      - {batch_size: 1}
      - {batch_size: 2, tensor_parallel: 2}
