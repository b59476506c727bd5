# This folder's headers take the place of CUDA's.
emulation_headers = declare_dependency(
  include_directories: include_directories('.'),
  compile_args: ['-Wno-unknown-pragmas', '-DREPRISE_CUDA_LIBRARIES=""'],
  dependencies: cpu_engine,
)
sanitize = ['-fsanitize=address,undefined', '-fno-sanitize-recover=all']

# The emulator's own loops are the slow part, so only the kernels are instrumented. What the emulator reads or
# writes for them goes through calls of memcpy, which ASan checks.
emulated_cuda_engine = declare_dependency(
  dependencies: [cpu_engine, libdl],
  link_with: cuda_host,
  link_whole: [
    static_library(
      'emulated_kernels',
      'kernels.cpp',
      cpp_args: sanitize,
      dependencies: emulation_headers,
      override_options: ['optimization=1'],
      build_by_default: false,
    ),
    static_library(
      'emulator',
      files('cublas.cpp', 'grid.cpp', 'ptx.cpp', 'runtime.cpp'),
      cuda_bindings,
      cpp_args: ['-fno-builtin-memcpy', '-fno-builtin-memset', '-U_GLIBCXX_ASSERTIONS'],
      dependencies: emulation_headers,
      override_options: one_unit,
      build_by_default: false,
    ),
  ],
  # The engine looks cuBLAS up by name.
  link_args: sanitize + ['-Wl,--export-dynamic'],
)
