load_deps = [net, sim, workload]
load = declare_dependency(
  link_with: static_library(
    'load',
    files(
      'client.cpp',
      'fleet_fit.cpp',
      'fleet_probe.cpp',
      'live_run.cpp',
      'reply_reader.cpp',
      'server.cpp',
      'words.cpp',
      'yardsticks.cpp',
    ),
    dependencies: load_deps,
    override_options: one_unit,
  ),
  dependencies: load_deps,
)
