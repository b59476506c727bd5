# The sources that include no CUDA header. The tests link them with an emulation of the rest, with or without nvcc.
cuda_host = static_library(
  'cuda_host',
  files(
    'attention_plan.cpp',
    'cuda_device.cpp',
    'cuda_engine.cpp',
    'cuda_model.cpp',
    'library_search.cpp',
    'page_copier.cpp',
    'sampler.cpp',
    'self_check.cpp',
    'step_runner.cpp',
    'transfer_memory.cpp',
  ),
  dependencies: cpu_engine,
  override_options: one_unit + vectorized,
  build_by_default: false,
)
cuda_bindings = files('blas.cpp', 'runtime.cpp')
libdl = cpp.find_library('dl', required: false)

# Meson's own support for CUDA would end the setup where nvcc rejects our compiler, so nvcc is called by hand.
nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
has_cuda = false
no_cuda_reason = get_option('cuda').disabled() ? 'it is switched off' : 'there is no nvcc'
if nvcc.found()
  host_compiler = find_program(cpp.cmd_array()[-1]).full_path()
  # One pass of the front end serves both. Later GPUs compile the PTX when they first load it.
  nvcc_flags = ['-std=c++20', '--expt-relaxed-constexpr', '-gencode=arch=compute_80,code=[sm_80,sm_90,compute_80]']
  toolkit = run_command(find_program('find_toolkit.py'), nvcc.full_path(), host_compiler, nvcc_flags, check: false)
  has_cuda = toolkit.returncode() == 0
  no_cuda_reason = '@0@ is not usable: @1@'.format(nvcc.full_path(), toolkit.stderr().strip())
endif
summary('CUDA', has_cuda ? nvcc.full_path() : 'no, so workers run on the CPU alone: ' + no_cuda_reason)

if not has_cuda
  get_option('cuda').require(false, error_message: no_cuda_reason)
  cuda_engine = declare_dependency(
    dependencies: [cpu_engine, libdl],
    link_with: static_library('cuda_absent', 'absent/absent.cpp', 'driver.cpp', dependencies: cpu_engine),
  )
  subdir_done()
endif

cuda_headers = toolkit.stdout().split('\n')[0]
cuda_libraries = toolkit.stdout().split('\n')[1]
nvcc_flags += ['-ccbin', host_compiler, '-O2', '-Xcompiler=-fPIC', '-I' + meson.project_source_root()]
if get_option('werror')
  nvcc_flags += '-Werror=all-warnings'
endif
kernels = []
foreach name : ['attention', 'copy', 'digest', 'rows', 'sampler']
  kernels += custom_target(
    input: 'kernels' / name + '.cu',
    output: name + '.cu.o',
    depfile: name + '.cu.d',
    command: [nvcc, nvcc_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )
endforeach

# The runtime is linked statically and cuBLAS is loaded on first use, so the program needs neither to start.
cuda_engine = declare_dependency(
  dependencies: [
    cpu_engine,
    cpp.find_library('cudart_static', dirs: cuda_libraries, static: true),
    cpp.find_library('rt'),
    libdl,
  ],
  link_with: [
    cuda_host,
    static_library(
      'cuda_platform',
      'driver.cpp',
      cuda_bindings,
      kernels,
      cpp_args: ['-DREPRISE_CUDA_LIBRARIES="@0@"'.format(cuda_libraries)]
      + (cuda_headers == '/usr/include' ? [] : ['-isystem' + cuda_headers]),
      dependencies: schema,
    ),
  ],
)
