project(
  'reprise',
  'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.1',
  default_options: ['cpp_std=c++23', 'optimization=2', 'debug=false', 'warning_level=2', 'libdir=lib', 'pkgconfig.relocatable=true'],
)

cpp = meson.get_compiler('cpp')
root = include_directories('.')
public_headers = get_option('includedir') / 'reprise'

# Fused multiply-adds happen only where a kernel asks for one, so that results do not depend on inlining.
add_project_arguments('-ffp-contract=off', '-Wno-missing-field-initializers', language: 'cpp')
# Nothing replaces the shared library's functions, so they may be inlined into each other.
add_project_arguments('-fno-semantic-interposition', language: 'cpp')

# Builds a library as one file, where its headers cost more to compile than its own code.
one_unit = ['unity=on', 'unity_size=100']

# In the order of the layers: each folder may use only those before it.
subdir('schema')
subdir('transport')
subdir('gpu')
subdir('actors')
subdir('apps')
subdir('tools/bench')

# What plug-ins and client programs are built with.
install_headers(
  'actors/client/caller.hpp',
  'actors/client/client.hpp',
  'actors/client/related_sessions.hpp',
  'actors/cluster/config/settings.hpp',
  'actors/cluster/plugin.hpp',
  'actors/router/placement/shortlist.hpp',
  'actors/router/routing_policy.hpp',
  'actors/router/tuning.hpp',
  'actors/runtime/actor.hpp',
  'actors/runtime/mailbox.hpp',
  'actors/runtime/member.hpp',
  'actors/runtime/message.hpp',
  'actors/runtime/scheduler.hpp',
  'apps/node/run_client.hpp',
  'transport/bulk.hpp',
  subdir: 'reprise',
  preserve_path: true,
)
import('pkgconfig').generate(
  name: 'reprise',
  description: 'Actors that serve language models',
  subdirs: 'reprise',
  libraries: ['-L${libdir}', '-lreprise', '-Wl,-rpath,${libdir}'] + foreign_glibc,
  requires: ['capnp = ' + capnp.version(), 'fmt'],
  extra_cflags: '-std=c++23',
  variables: {'schemadir': '${includedir}/reprise'},
)

gtest = dependency('gmock_main', include_type: 'system', required: get_option('tests'))
if gtest.found()
  subdir('tests')
endif
