bench_deps = [net, sim, workload]
bench = declare_dependency(
  link_with: static_library(
    'bench',
    files(
      'client.cpp',
      'fleet_fit.cpp',
      'fleet_probe.cpp',
      'live_run.cpp',
      'reply_reader.cpp',
      'server.cpp',
      'presets.cpp',
    ),
    dependencies: bench_deps,
    override_options: one_unit,
  ),
  dependencies: bench_deps,
)
