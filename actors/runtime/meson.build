# CAF has no pkg-config file. Its headers count as system headers, so that our warnings pass them over.
caf_prefix = get_option('caf_prefix')
foreign_glibc = []
if caf_prefix == ''
  caf = cpp.find_library('caf_core', has_headers: 'caf/actor_system.hpp')
else
  # Debian built it against a newer glibc than the compiler's sysroot holds; the system's has the symbols.
  foreign_glibc = ['-Wl,--allow-shlib-undefined']
  caf = declare_dependency(
    compile_args: ['-isystem' + caf_prefix / 'include'],
    link_args: foreign_glibc,
    dependencies: cpp.find_library('caf_core', dirs: caf_prefix / 'lib'),
  )
endif

runtime = declare_dependency(
  dependencies: protocol,
  link_with: static_library(
    'runtime',
    files(
      'actor.cpp',
      'actor_cell.cpp',
      'mailbox.cpp',
      'member.cpp',
      'message.cpp',
      'network.cpp',
      'runtime.cpp',
      'scheduler.cpp',
      'supervisor.cpp',
    ),
    dependencies: [protocol, transport, caf],
    override_options: one_unit,
  ),
)
