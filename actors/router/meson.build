router = declare_dependency(
  dependencies: runtime,
  link_with: static_library(
    'router',
    files('dispatcher.cpp', 'least_cost.cpp', 'router.cpp', 'worker_view.cpp'),
    dependencies: runtime,
    override_options: one_unit,
  ),
)
