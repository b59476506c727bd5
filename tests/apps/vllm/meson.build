connector_tests = [files('copier_test.cpp'), connector_copiers, connector_cuda_copier]

unit_tests += {
  'connector_emulated': {
    'sources': [connector_tests, files('emulated_copier_test.cpp')],
    'dependencies': [
      emulated_cuda_engine,
      declare_dependency(
        link_with: static_library(
          'emulated_connector_kernels',
          'kernels.cpp',
          cpp_args: sanitize,
          dependencies: emulation_headers,
          override_options: ['optimization=1'],
          build_by_default: false,
        ),
      ),
    ],
  },
}
if has_cuda
  unit_tests += {
    'connector_gpu': {'sources': [connector_tests, connector_kernels, real_gpu_main], 'dependencies': [cuda_engine]},
  }
endif
