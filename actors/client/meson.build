caller = declare_dependency(
  dependencies: runtime,
  link_with: static_library(
    'caller',
    files('caller.cpp'),
    dependencies: runtime,
    override_options: one_unit,
  ),
)
