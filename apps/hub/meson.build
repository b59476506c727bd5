hub = declare_dependency(
  dependencies: schema,
  link_with: static_library(
    'hub',
    files(
      'cache.cpp',
      'client.cpp',
      'download.cpp',
      'hub.cpp',
      'names.cpp',
      'open_file.cpp',
      'settings.cpp',
    ),
    dependencies: net,
    override_options: one_unit,
  ),
)
