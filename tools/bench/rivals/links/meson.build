link_messages = custom_target(
  'link_messages',
  input: 'links.capnp',
  output: ['links.capnp.h', 'links.capnp.c++'],
  command: [
    find_program('capnp'),
    'compile',
    '--import-path=' + capnp.get_variable('includedir'),
    '--src-prefix=@CURRENT_SOURCE_DIR@',
    '--output=' + find_program('capnpc-c++').full_path() + ':@OUTDIR@',
    '@INPUT@',
  ],
)

reprise_peer = executable(
  'reprise_peer',
  'reprise_peer.cpp',
  link_messages,
  dependencies: [runtime, ucx_transport],
  build_by_default: false,
)

# Only the benchmark needs its rivals.
caf_io = cpp.find_library('caf_io', dirs: caf_prefix == '' ? [] : [caf_prefix / 'lib'], required: false)
ucx_perftest = find_program('ucx_perftest', required: false)
if caf_io.found() and ucx_perftest.found()
  caf_peer = executable('caf_peer', 'caf_peer.cpp', dependencies: [schema, caf, caf_io], build_by_default: false)
  run_target(
    'bench_links',
    command: ['python3', files('compare.py'), reprise_peer, caf_peer, ucx_perftest],
    env: {'PYTHONPATH': meson.project_source_root()},
  )
endif
