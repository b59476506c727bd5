worker = declare_dependency(
  dependencies: runtime,
  link_with: static_library(
    'worker',
    files('batch.cpp', 'block_import.cpp', 'block_pool.cpp', 'block_trader.cpp', 'sequence.cpp', 'worker.cpp'),
    dependencies: runtime,
    override_options: one_unit,
  ),
)
