reprise = executable(
  'reprise',
  files('interrupts.cpp', 'machine.cpp', 'main.cpp', 'serve.cpp'),
  cpp_args: '-DREPRISE_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [cpu_engine, http_server, hub, router, worker, dependency('CLI11', include_type: 'system')],
  install: true,
)
