shard = declare_dependency(
  dependencies: runtime,
  link_with: static_library(
    'shard',
    files(
      'block_file.cpp',
      'block_memory.cpp',
      'block_store.cpp',
      'cache_folder.cpp',
      'disk_threads.cpp',
      'folder_disk.cpp',
      'parcel.cpp',
      'shard.cpp',
      'shelf.cpp',
      'testator.cpp',
    ),
    dependencies: runtime,
    override_options: one_unit,
  ),
)
