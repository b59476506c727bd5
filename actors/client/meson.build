client = declare_dependency(
  dependencies: [runtime, tenants],
  link_with: static_library(
    'client',
    files('caller.cpp', 'client.cpp', 'related_sessions.cpp'),
    dependencies: [runtime, tenants],
    override_options: one_unit,
  ),
)
