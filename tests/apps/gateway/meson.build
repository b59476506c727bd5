unit_tests += {
  'gateway': {
    'sources': files('gateway_test.cpp', 'seeded_test.cpp', 'session_directory_test.cpp'),
    'dependencies': [gateway, router, timed_engine, worker],
  },
}
