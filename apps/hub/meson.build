hub = declare_dependency(
  dependencies: schema,
  link_with: static_library(
    'hub',
    files(
      'cache.cpp',
      'client.cpp',
      'download.cpp',
      'http.cpp',
      'hub.cpp',
      'names.cpp',
      'open_file.cpp',
      'progress.cpp',
      'retry.cpp',
      'settings.cpp',
    ),
    dependencies: [schema, dependency('libcurl', version: '>=7.87', include_type: 'system')],
    override_options: one_unit,
  ),
)
