fuzz_sources = files(
  'engine_targets.cpp',
  'file_targets.cpp',
  'http_target.cpp',
  'message_target.cpp',
  'mutation.cpp',
  'packet_target.cpp',
  'request_target.cpp',
  'target.cpp',
  'text_targets.cpp',
)
fuzz_deps = [node, schema_deps, dependency('gtest', include_type: 'system')]

unit_tests += {
  'fuzz_and_formats': {
    'sources': fuzz_sources + files('../formats/formats_test.cpp', 'mutants_test.cpp'),
    'dependencies': fuzz_deps,
  },
}

# tools/fuzz builds it, with clang. Else it only tells the linters its flags.
executable(
  'fuzzer',
  fuzz_sources + files('fuzzer.cpp'),
  dependencies: fuzz_deps,
  link_args: cpp.get_id() == 'clang' ? '-fsanitize=fuzzer' : [],
  override_options: quick_build,
  build_by_default: false,
)
