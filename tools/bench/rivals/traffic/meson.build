executable(
  'proxy_traffic',
  'main.cpp',
  'mock.cpp',
  'raw_http.cpp',
  'script_load.cpp',
  include_directories: root,
  build_by_default: false,
)
