upstream_sockets_deps = [
  cluster,
  net,
  upstream,
  dependency('libzmq', include_type: 'system'),
]

upstream_sockets = declare_dependency(
  dependencies: upstream_sockets_deps,
  link_with: static_library(
    'upstream_sockets',
    files(
      'event_endpoint.cpp',
      'event_sockets.cpp',
      'event_subscription.cpp',
      'upstream_list_watcher.cpp',
      'upstream_spec.cpp',
      'zmq_reader.cpp',
    ),
    dependencies: upstream_sockets_deps,
    override_options: one_unit,
  ),
)
