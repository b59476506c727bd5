worker = declare_dependency(
  dependencies: runtime,
  link_with: static_library(
    'worker',
    files('batch.cpp', 'block_pool.cpp', 'sequence.cpp', 'worker.cpp'),
    dependencies: runtime,
    override_options: one_unit,
  ),
)
