subdir('jinja')
subdir('chat')
subdir('tokenizer')
subdir('grammar/validation')

text = declare_dependency(
  dependencies: [chat_template, tokenizer, validation],
  link_with: static_library(
    'text',
    files(
      'grammar/characters/character_graph.cpp',
      'grammar/characters/character_rules.cpp',
      'grammar/characters/character_set.cpp',
      'grammar/characters/components.cpp',
      'grammar/characters/graph_products.cpp',
      'grammar/characters/unicode_sets.cpp',
      'grammar/grammar_builder.cpp',
      'grammar/json_numbers.cpp',
      'grammar/json_rules.cpp',
      'grammar/json_schema.cpp',
      'grammar/object_rules.cpp',
      'grammar/pattern.cpp',
      'grammar/repeats.cpp',
      'grammar/schema_references.cpp',
      'grammar/schema_validator.cpp',
      'grammar/spelling.cpp',
      'grammar/string_rules.cpp',
      'grammar/syntax/character_class.cpp',
      'grammar/syntax/emitter.cpp',
      'grammar/syntax/expressions.cpp',
      'grammar/syntax/gbnf_parser.cpp',
      'grammar/syntax/lark_parser.cpp',
      'grammar/syntax/regex_parser.cpp',
      'grammar/syntax/scanner.cpp',
      'grammar/text_grammar.cpp',
      'grammar/value_kinds.cpp',
      'json_text.cpp',
      'reply/calls/argument_reader.cpp',
      'reply/calls/bare_key_reader.cpp',
      'reply/calls/element_reader.cpp',
      'reply/calls/json_calls.cpp',
      'reply/calls/tool_call_parser.cpp',
      'reply/frame_match.cpp',
      'reply/message_header.cpp',
      'reply/reply_format.cpp',
      'reply/reply_grammar.cpp',
      'reply/reply_parser.cpp',
      'reply/reply_rules.cpp',
      'reply/reply_validator.cpp',
      'reply/syntax.cpp',
      'reply_text.cpp',
      'text_model.cpp',
    ),
    dependencies: [chat_template, tokenizer, tokenizer_deps, validation],
    override_options: one_unit,
  ),
)

subdir('gguf')
