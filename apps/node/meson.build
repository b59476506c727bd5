# All but the command line is one shared library, which plug-ins and client programs link against too.
parts = [
  bench,
  chat_template,
  client,
  cluster,
  cpu_engine,
  engine_factory,
  faults,
  gateway,
  gguf_text,
  hub,
  jinja,
  kv,
  memory_transport,
  net,
  protocol,
  router,
  runtime,
  scaler,
  schema,
  session,
  shard,
  sim,
  tenants,
  text,
  timed_engine,
  tokenizer,
  transport,
  ucx_transport,
  upstream,
  upstream_sockets,
  worker,
  workload,
]
whole_parts = []
foreach part : parts
  whole_parts += part.as_link_whole()
endforeach

libreprise = shared_library(
  'reprise',
  files(
    'cluster_file.cpp',
    'cluster_spec.cpp',
    'devices.cpp',
    'extensions.cpp',
    'interrupts.cpp',
    'launch.cpp',
    'machine.cpp',
    'model_store.cpp',
    'node.cpp',
    'run_client.cpp',
    'scaler_table.cpp',
    'secret_file.cpp',
    'subprocess.cpp',
    'tenant_watcher.cpp',
    'upstream_table.cpp',
  ),
  dependencies: [whole_parts, cuda_engine],
  override_options: one_unit,
  soversion: 0,
  install: true,
  install_rpath: '$ORIGIN/reprise' + (caf_prefix == '' ? '' : ':' + caf_prefix / 'lib'),
)

public_deps = [capnp, dependency('fmt', include_type: 'system')]
node = declare_dependency(
  include_directories: root,
  sources: protocol_headers,
  link_with: libreprise,
  link_args: foreign_glibc,
  dependencies: public_deps,
)
