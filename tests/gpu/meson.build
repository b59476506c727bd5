test_drivers += {'engine_driver': {'sources': files('engine_driver.cpp'), 'dependencies': [cpu_engine]}}

unit_tests += {
  'cpu_engine': {
    'sources': files('cpu_engine_test.cpp', 'kernels_test.cpp', 'sampler_test.cpp', 'thread_pool_test.cpp'),
    'dependencies': [cpu_engine],
  },
}
