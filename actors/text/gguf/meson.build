gguf_text = declare_dependency(
  dependencies: [text, gguf],
  link_with: static_library(
    'gguf_text',
    files('gguf_merges.cpp', 'gguf_text_model.cpp', 'gguf_tokenizer.cpp', 'gguf_vocabulary.cpp'),
    dependencies: [text, gguf],
    override_options: one_unit,
  ),
)
