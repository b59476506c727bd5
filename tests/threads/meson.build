unit_tests += {'threads': {'sources': files('queues_test.cpp'), 'dependencies': [runtime, shard, transport]}}
