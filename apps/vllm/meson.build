# What tests link with an emulation of CUDA, too.
connector_copiers = files('cpu_copier.cpp', 'page_layout.cpp')
connector_cuda_copier = files('cuda_copier.cpp')

connector_device = files('absent/absent.cpp')
connector_args = []
connector_deps = [node, dependency('threads')]
if has_cuda
  connector_kernels = custom_target(
    input: 'kernels/pages.cu',
    output: 'pages.cu.o',
    depfile: 'pages.cu.d',
    command: [nvcc, nvcc_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )
  # A kernel is registered with the CUDA runtime that it is linked with, so this library has its own.
  connector_device = [connector_cuda_copier, files('../../gpu/cuda/runtime.cpp'), connector_kernels]
  connector_args += cuda_headers == '/usr/include' ? [] : ['-isystem' + cuda_headers]
  connector_deps += [cpp.find_library('cudart_static', dirs: cuda_libraries, static: true), cpp.find_library('rt'), libdl]
endif

shared_library(
  'reprise_connector',
  files('embedded_node.cpp', 'shard_block_index.cpp', 'mover.cpp', 'reprise_connector.cpp', 'transfer.cpp'),
  connector_copiers,
  connector_device,
  cpp_args: connector_args,
  dependencies: connector_deps,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  link_depends: 'exports.map',
  override_options: one_unit,
  soversion: 0,
  install: true,
  install_rpath: '$ORIGIN:$ORIGIN/reprise',
)
install_headers('reprise_connector.h', subdir: 'reprise')
