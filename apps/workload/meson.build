workload_deps = [tenants, text, dependency('libarchive', include_type: 'system')]
workload = declare_dependency(
  link_with: static_library(
    'workload',
    files(
      'agent_trace.cpp',
      'chat_trace.cpp',
      'generators.cpp',
      'html.cpp',
      'load_generator.cpp',
      'plots.cpp',
      'report.cpp',
      'sweep.cpp',
      'run_recorder.cpp',
      'trace_files.cpp',
      'traces.cpp',
      'workload.cpp',
    ),
    dependencies: workload_deps,
    override_options: one_unit,
  ),
  dependencies: workload_deps,
)
