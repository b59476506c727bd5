unit_tests += {'schema': {'sources': files('block_key_test.cpp', 'byte_size_test.cpp', 'fair_queue_test.cpp', 'occupancy_test.cpp', 'json_test.cpp'), 'dependencies': [schema]}}
