unit_tests += {
  'bench': {'sources': files('fleet_fit_test.cpp', 'reply_reader_test.cpp', 'sweep_test.cpp'), 'dependencies': [bench]},
}
