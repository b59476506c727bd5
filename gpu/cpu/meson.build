cpu_engine_deps = [model, dependency('libhwy', include_type: 'system')]

cpu_engine = declare_dependency(
  dependencies: cpu_engine_deps,
  link_with: static_library(
    'cpu_engine',
    files(
      'attention.cpp',
      'cache_layout.cpp',
      'cpu_device.cpp',
      'cpu_engine.cpp',
      'cpu_model.cpp',
      'delta_net.cpp',
      'experts.cpp',
      'kernels.cpp',
      'matrix_products.cpp',
      'memory.cpp',
      'packed_matrix.cpp',
      'page_pool.cpp',
      'panel_writer.cpp',
      'sampler.cpp',
      'thread_pool.cpp',
      'weight_packer.cpp',
    ),
    dependencies: cpu_engine_deps,
  ),
)
