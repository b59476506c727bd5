unit_tests += {
  'replies': {
    'sources': files(
      'enforcement_test.cpp',
      'grammar_test.cpp',
      'guide_test.cpp',
      'mask_test.cpp',
      'parser_test.cpp',
      'round_trip_test.cpp',
      'validator_test.cpp',
    ),
    'dependencies': [gateway, router, timed_engine, worker],
  },
  'strings': {
    'sources': files('pattern_test.cpp', 'string_rules_test.cpp', 'text_grammar_test.cpp'),
    'dependencies': [text, tokenizer_deps, worker],
  },
}
