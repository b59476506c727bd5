schema_deps = [
  dependency('libcrypto', include_type: 'system'),
  dependency('simdjson', include_type: 'system'),
  dependency('spdlog', include_type: 'system'),
  dependency('threads'),
]

schema = declare_dependency(
  include_directories: root,
  dependencies: schema_deps,
  link_with: static_library(
    'schema',
    files('block_key.cpp', 'error.cpp', 'file.cpp', 'json.cpp', 'json_writer.cpp', 'log.cpp'),
    include_directories: root,
    dependencies: schema_deps,
  ),
)
