executable(
  'proxy_traffic',
  files('main.cpp', 'mock.cpp', 'script_load.cpp'),
  dependencies: schema_deps,
  include_directories: root,
  override_options: one_unit,
  build_by_default: false,
)
