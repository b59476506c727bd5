subdir('model')
subdir('cpu')
subdir('cuda')
subdir('timed')

# A program that uses it also links cuda_engine, or the tests' emulation of CUDA.
engine_factory = declare_dependency(
  dependencies: cpu_engine,
  link_with: static_library('engine_factory', 'engine_factory.cpp', dependencies: cpu_engine),
)
