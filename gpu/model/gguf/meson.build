# The headers of GGUF files, which the engine, the tokenizer and the hub all read.
gguf = declare_dependency(
  dependencies: schema,
  link_with: static_library(
    'gguf',
    files('gguf_header.cpp', 'gguf_parts.cpp', 'gguf_value.cpp', 'tensor_types.cpp'),
    dependencies: schema,
    override_options: one_unit,
  ),
)
