shard = declare_dependency(
  dependencies: kv,
  link_with: static_library(
    'shard',
    files(
      'block_file.cpp',
      'block_store.cpp',
      'cache_folder.cpp',
      'disk_threads.cpp',
      'fetch_reply.cpp',
      'folder_disk.cpp',
      'shard.cpp',
      'shard_handoff.cpp',
      'shard_tier.cpp',
    ),
    dependencies: kv,
    override_options: one_unit,
  ),
)
