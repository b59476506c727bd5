project(
  'reprise',
  'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.1',
  default_options: ['cpp_std=c++23', 'optimization=2', 'debug=false', 'warning_level=2'],
)

cpp = meson.get_compiler('cpp')
root = include_directories('.')

# Fused multiply-adds happen only where a kernel asks for one, so that results do not depend on inlining.
add_project_arguments('-ffp-contract=off', '-Wno-missing-field-initializers', language: 'cpp')

# Builds a library as one file, where its headers cost more to compile than its own code.
one_unit = ['unity=on', 'unity_size=100']

# In the order of the layers: each folder may use only those before it.
subdir('schema')
subdir('transport')
subdir('gpu')
subdir('actors')
subdir('apps')

gtest = dependency('gmock_main', include_type: 'system', required: get_option('tests'))
if gtest.found()
  subdir('tests')
endif
