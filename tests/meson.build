# Each folder adds its programs to these tables, as name: {'sources': ..., 'dependencies': ...}.
unit_tests = {}  # GoogleTest programs
test_drivers = {}  # programs that the Python tests run

# Tests spend their time in the libraries, so they are built for a short compile. A driver that measures speed
# gives its own 'options', since the linker would take its unoptimised copies of templates for the libraries too.
quick_build = ['optimization=0', 'unity=on', 'unity_size=100']

subdir('gpu')
subdir('schema')
subdir('transport')
subdir('actors')
subdir('apps/bench')
subdir('apps/gateway')
subdir('apps/hub')
subdir('apps/sim')
subdir('apps/upstream')
subdir('apps/vllm')
subdir('e2e')
subdir('fuzz')
subdir('threads')

programs = []
foreach name, program : unit_tests
  unit_test = executable(
    name + '_test',
    program['sources'],
    dependencies: program['dependencies'] + [gtest],
    override_options: quick_build,
    build_by_default: false,
  )
  test(name, unit_test, workdir: meson.project_source_root(), timeout: 1200)
  programs += unit_test
endforeach

foreach name, program : test_drivers
  programs += executable(
    name,
    program['sources'],
    objects: program.get('objects', []),
    dependencies: program['dependencies'],
    override_options: program.get('options', quick_build),
    build_by_default: false,
  )
endforeach

alias_target('test_programs', programs)
