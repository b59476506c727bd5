# Compiled once, and linked with the emulation and with CUDA itself.
cuda_tests = declare_dependency(
  link_whole: static_library(
    'cuda_tests',
    files('engine_test.cpp', 'far_pages_test.cpp', 'sampler_test.cpp'),
    dependencies: [cpu_engine, gtest],
    override_options: quick_build,
    build_by_default: false,
  ),
)

unit_tests += {
  'cuda_emulated': {
    'sources': files('attention_plan_test.cpp', 'emulated_gpu_test.cpp', 'library_search_test.cpp'),
    'dependencies': [cuda_tests, emulation_headers, emulated_cuda_engine],
  },
  'cuda_direct_path': {
    'sources': files('direct_path_test.cpp'),
    'dependencies': [emulated_cuda_engine, memory_transport, worker],
  },
}
real_gpu_main = files('real_gpu_main.cpp')
if has_cuda
  unit_tests += {
    'cuda_gpu': {'sources': [files('real_gpu_test.cpp'), real_gpu_main], 'dependencies': [cuda_tests, cuda_engine]},
  }
endif
