scaler = declare_dependency(
  dependencies: cluster,
  link_with: static_library(
    'scaler',
    files('scale_plan.cpp', 'scaler.cpp'),
    dependencies: runtime,
    override_options: one_unit,
  ),
)
