unit_tests += {
  'shard': {
    'sources': files(
      'block_store_test.cpp',
      'disk_threads_test.cpp',
      'folder_disk_test.cpp',
      'shard_test.cpp',
    ),
    'dependencies': [memory_transport, shard],
  },
}
