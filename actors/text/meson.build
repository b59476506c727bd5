subdir('jinja')
subdir('chat')
subdir('tokenizer')

text = declare_dependency(
  dependencies: [chat_template, tokenizer],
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
      'grammar/string_rules.cpp',
      'grammar/pattern.cpp',
      'grammar/repeats.cpp',
      'grammar/syntax/character_class.cpp',
      'grammar/syntax/emitter.cpp',
      'grammar/syntax/expressions.cpp',
      'grammar/syntax/gbnf_parser.cpp',
      'grammar/syntax/lark_parser.cpp',
      'grammar/syntax/regex_parser.cpp',
      'grammar/syntax/scanner.cpp',
      'grammar/text_grammar.cpp',
      'json_text.cpp',
      'reply/tool_call_parser.cpp',
      'reply/reply_format.cpp',
      'reply/reply_grammar.cpp',
      'reply/reply_parser.cpp',
      'reply/reply_rules.cpp',
      'reply_text.cpp',
      'text_model.cpp',
    ),
    dependencies: [chat_template, tokenizer, tokenizer_deps],
    override_options: one_unit,
  ),
)
