session = declare_dependency(
  dependencies: [explain, runtime, tenants, text],
  link_with: static_library(
    'session',
    files(
      'chat_body.cpp',
      'choice.cpp',
      'chunk_reader.cpp',
      'forwarded_call.cpp',
      'forwarder.cpp',
      'history.cpp',
      'inquiry.cpp',
      'model_versions.cpp',
      'open_call.cpp',
      'precedent.cpp',
      'session.cpp',
      'session_actor.cpp',
      'session_host.cpp',
      'upstream_pools.cpp',
    ),
    dependencies: [explain, runtime, tenants, text],
    override_options: one_unit,
  ),
)
