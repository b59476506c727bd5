unit_tests += {
  'transport': {
    'sources': files('contract_test.cpp', 'timing_test.cpp'),
    'dependencies': [memory_transport, ucx_transport],
  },
}
