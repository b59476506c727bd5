hub = declare_dependency(
  dependencies: [schema, gguf],
  link_with: static_library(
    'hub',
    files(
      'cache.cpp',
      'client.cpp',
      'download.cpp',
      'fetch_gguf.cpp',
      'fetch_safetensors.cpp',
      'gguf_names.cpp',
      'hub.cpp',
      'names.cpp',
      'open_file.cpp',
      'repository.cpp',
      'settings.cpp',
    ),
    dependencies: [net, gguf],
    override_options: one_unit,
  ),
)
