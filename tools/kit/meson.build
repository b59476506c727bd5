# The libraries that `tools/gpu --pack` left in the kit, for a machine that has neither them nor pkg-config.
foreach name, libraries : {
  'gmock_main': ['gmock_main', 'gmock', 'gtest'],
  'libcrypto': ['crypto'],
  'libhwy': ['hwy'],
  'libxxhash': ['xxhash'],
  'simdjson': ['simdjson'],
  'spdlog': ['spdlog', 'fmt'],
}
  found = []
  foreach library : libraries
    found += cpp.find_library(library, dirs: kit / 'lib')
  endforeach
  meson.override_dependency(
    name,
    declare_dependency(
      compile_args: ['-isystem' + kit / 'include', '-DSIMDJSON_THREADS_ENABLED=1', '-DSPDLOG_COMPILED_LIB', '-DSPDLOG_FMT_EXTERNAL'],
      # They need a C++ library as new as the kit's, which serves older compilers too.
      link_args: ['-L' + kit / 'lib', '-Wl,-rpath,' + kit / 'lib'],
      dependencies: found,
    ),
  )
endforeach
