# Each folder adds its programs to these tables, as name: {'sources': ..., 'dependencies': ...}.
unit_tests = {}  # GoogleTest programs
test_drivers = {}  # programs that the Python tests run

subdir('schema')
subdir('gpu')
subdir('actors/text/jinja')
subdir('actors/text/tokenizer')
subdir('apps/hub')

# Tests spend their time in the libraries, so they are built for a short compile.
quick_build = ['optimization=0', 'unity=on', 'unity_size=100']

foreach name, program : unit_tests
  test(
    name,
    executable(
      name + '_test',
      program['sources'],
      dependencies: program['dependencies'] + [gtest],
      override_options: quick_build,
      build_by_default: false,
    ),
    protocol: 'gtest',
    workdir: meson.project_source_root(),
    timeout: 300,
  )
endforeach

drivers = []
foreach name, program : test_drivers
  drivers += executable(
    name,
    program['sources'],
    dependencies: program['dependencies'],
    override_options: quick_build,
    build_by_default: false,
  )
endforeach
