unit_tests += {
  'replies': {
    'sources': files('enforcement_test.cpp', 'grammar_test.cpp', 'guide_test.cpp', 'mask_test.cpp', 'parser_test.cpp', 'validator_test.cpp'),
    'dependencies': [gateway, router, timed_engine, worker],
  },
}
