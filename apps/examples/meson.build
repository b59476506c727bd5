# A project of its own, built against an installed Reprise. Copy this folder to start yours.
project('reprise-examples', 'cpp', default_options: ['cpp_std=c++23', 'buildtype=plain'])

reprise = dependency('reprise', include_type: 'system')

ledger_schema = custom_target(
  input: 'ledger.capnp',
  output: ['ledger.capnp.h', 'ledger.capnp.c++'],
  command: [
    find_program('capnp'),
    'compile',
    '--import-path=' + reprise.get_variable('schemadir'),
    '--import-path=' + dependency('capnp').get_variable('includedir'),
    '--src-prefix=@CURRENT_SOURCE_DIR@',
    '--output=c++:@OUTDIR@',
    '@INPUT@',
  ],
)

shared_module('ledger', 'ledger.cpp', ledger_schema, dependencies: reprise)
shared_module('spread', 'spread.cpp', dependencies: reprise)
executable('agent', 'agent.cpp', ledger_schema, dependencies: reprise)
