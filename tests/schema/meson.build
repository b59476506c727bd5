unit_tests += {
  'schema': {
    'sources': files(
      'block_key_test.cpp',
      'blocks_test.cpp',
      'byte_size_test.cpp',
      'eviction_order_test.cpp',
      'fair_queue_test.cpp',
      'file_test.cpp',
      'json_test.cpp',
      'occupancy_test.cpp',
      'run_set_test.cpp',
      'shard_ring_test.cpp',
      'trace_context_test.cpp',
    ),
    'dependencies': [schema],
  },
}
