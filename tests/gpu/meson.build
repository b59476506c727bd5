subdir('emulation')
subdir('cuda')

engine_driver = declare_dependency(
  link_whole: static_library(
    'engine_driver',
    'engine_driver.cpp',
    dependencies: engine_factory,
    override_options: quick_build,
    build_by_default: false,
  ),
)

test_drivers += {
  'engine_driver': {'sources': [], 'dependencies': [engine_driver, cuda_engine]},
  'emulated_engine_driver': {'sources': [], 'dependencies': [engine_driver, emulated_cuda_engine]},
  'emulated_gpu_speed': {'sources': [], 'dependencies': [gpu_speed, emulated_cuda_engine]},
}

unit_tests += {
  'cpu_engine': {
    'sources': files(
      'attention_kernels_test.cpp',
      'cpu_engine_test.cpp',
      'kernels_test.cpp',
      'quantized_products_test.cpp',
      'sampler_test.cpp',
      'thread_pool_test.cpp',
    ),
    'dependencies': [cpu_engine],
  },
}
