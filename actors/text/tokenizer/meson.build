tokenizer_deps = [
  schema,
  dependency('libpcre2-8', version: '>=10.40', include_type: 'system'),
  dependency('libutf8proc', include_type: 'system'),
]

tokenizer = declare_dependency(
  dependencies: schema,
  link_with: static_library(
    'tokenizer',
    files(
      'added_tokens.cpp',
      'bpe.cpp',
      'byte_alphabet.cpp',
      'decoder.cpp',
      'post_processor.cpp',
      'nfc.cpp',
      'normalizer.cpp',
      'pipeline.cpp',
      'pre_tokenizer.cpp',
      'prompt_encoder.cpp',
      'regex.cpp',
      'tokenizer.cpp',
      'utf8.cpp',
      'vocabulary.cpp',
    ),
    dependencies: tokenizer_deps,
    override_options: one_unit,
  ),
)
