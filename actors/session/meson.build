session = declare_dependency(
  dependencies: [runtime, tenants, text],
  link_with: static_library(
    'session',
    files('choice.cpp', 'history.cpp', 'open_call.cpp', 'session.cpp', 'session_host.cpp'),
    dependencies: [runtime, tenants, text],
    override_options: one_unit,
  ),
)
