schema_deps = [
  dependency('libcrypto', include_type: 'system'),
  dependency('libxxhash', include_type: 'system'),
  dependency('simdjson', include_type: 'system'),
  dependency('spdlog', include_type: 'system'),
  dependency('threads'),
]

avx2_code = []
if host_machine.cpu_family() == 'x86_64'
  avx2_code += static_library(
    'schema_avx2',
    'hash_avx2.cpp',
    cpp_args: '-mavx2',
    include_directories: root,
    dependencies: schema_deps,
  )
endif

schema = declare_dependency(
  include_directories: root,
  dependencies: schema_deps,
  link_with: static_library(
    'schema',
    files(
      'block_key.cpp',
      'blocks.cpp',
      'byte_size.cpp',
      'call.cpp',
      'error.cpp',
      'file.cpp',
      'ids.cpp',
      'json.cpp',
      'json_writer.cpp',
      'log.cpp',
      'number_stand_ins.cpp',
      'occupancy.cpp',
      'tool_call_id.cpp',
    ),
    link_whole: avx2_code,
    include_directories: root,
    dependencies: schema_deps,
  ),
)

# The messages are a library of their own, so that gpu/ builds without Cap'n Proto.
capnp = dependency('capnp', include_type: 'system')
schema_headers = public_headers / 'schema'
protocol_files = files(
  'runtime.capnp',
  'explanation.capnp',
  'call.capnp',
  'blocks.capnp',
  'job.capnp',
  'cluster.capnp',
  'upstream.capnp',
)
protocol_outputs = []
protocol_install_dirs = []
foreach suffix, install_dir : {'.h': schema_headers, '.c++': false}
  foreach file : protocol_files
    protocol_outputs += import('fs').name(file) + suffix
    protocol_install_dirs += install_dir
  endforeach
endforeach
compile_schemas = [
  find_program('capnp'),
  'compile',
  '--import-path=' + capnp.get_variable('includedir'),
  '--output=' + find_program('capnpc-c++').full_path() + ':@OUTDIR@',
  '@INPUT@',
]
protocol_code = custom_target(
  'protocol',
  input: protocol_files,
  output: protocol_outputs,
  command: compile_schemas + ['--src-prefix=@CURRENT_SOURCE_DIR@'],
  install: true,
  install_dir: protocol_install_dirs,
)

protocol_headers = []
foreach index : range(protocol_files.length())
  protocol_headers += protocol_code[index]
endforeach

protocol = declare_dependency(
  sources: protocol_headers,
  dependencies: [schema, capnp],
  link_with: static_library(
    'protocol',
    protocol_code,
    files(
      'blocks_wire.cpp',
      'call_wire.cpp',
      'explanation_wire.cpp',
      'job_wire.cpp',
      'load_wire.cpp',
      'upstream_wire.cpp',
      'wire.cpp',
    ),
    dependencies: [schema, capnp],
  ),
)

install_headers(
  protocol_files,
  files(
    'block_key.hpp',
    'blocks.hpp',
    'blocks_wire.hpp',
    'call.hpp',
    'call_wire.hpp',
    'chat.hpp',
    'claim.hpp',
    'error.hpp',
    'explanation.hpp',
    'fair_queue.hpp',
    'grammar.hpp',
    'ids.hpp',
    'job.hpp',
    'job_wire.hpp',
    'json.hpp',
    'json_writer.hpp',
    'lane_queue.hpp',
    'limits.hpp',
    'load.hpp',
    'log.hpp',
    'sampling.hpp',
    'tier.hpp',
    'time.hpp',
    'token.hpp',
    'trace_context.hpp',
    'tuning.hpp',
    'wire.hpp',
  ),
  install_dir: schema_headers,
)
