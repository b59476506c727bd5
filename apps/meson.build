subdir('net')
subdir('hub')
subdir('gateway')
subdir('upstream')
subdir('workload')
subdir('sim')
subdir('sim/faults')
subdir('bench')
subdir('node')
subdir('reprise')
subdir('vllm')

# The examples are a project of their own. This target, which nothing builds, tells linters and editors their flags.
static_library(
  'examples',
  files('examples/agent.cpp', 'examples/ledger.cpp', 'examples/spread.cpp'),
  custom_target(
    input: 'examples/ledger.capnp',
    output: 'ledger.capnp.h',
    command: compile_schemas + ['--import-path=@SOURCE_ROOT@', '--src-prefix=@CURRENT_SOURCE_DIR@/examples'],
  ),
  dependencies: node,
  build_by_default: false,
)
