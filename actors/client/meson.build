client = declare_dependency(
  dependencies: runtime,
  link_with: static_library(
    'client',
    files('caller.cpp', 'client.cpp'),
    dependencies: runtime,
    override_options: one_unit,
  ),
)
