unit_tests += {
  'sim': {
    'sources': files(
      '../workload/player_test.cpp',
      '../workload/tally_test.cpp',
      'rivals_test.cpp',
      'simulate_test.cpp',
    ),
    'dependencies': [node],
  },
}
