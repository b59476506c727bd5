unit_tests += {
  'sim': {
    'sources': files(
      '../workload/load_generator_test.cpp',
      '../workload/run_recorder_test.cpp',
      'rivals_test.cpp',
      'simulate_test.cpp',
    ),
    'dependencies': [node],
  },
}
