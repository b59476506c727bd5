# The tests link it with the emulation too. All its time is spent in the engine.
gpu_speed = declare_dependency(
  link_whole: static_library(
    'gpu_speed',
    files('gpu_speed.cpp', 'step_load.cpp'),
    dependencies: cpu_engine,
    override_options: one_unit + ['optimization=1'],
    build_by_default: false,
  ),
)
if has_cuda
  executable('gpu_speed', dependencies: [gpu_speed, cuda_engine])
endif
