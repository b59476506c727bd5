executable(
  'reprise_masks',
  files('driver.cpp', 'reprise_masks.cpp'),
  dependencies: [text, worker],
  build_by_default: false,
)

# Only the benchmark needs its rival, which `tools/setup xgrammar` builds.
xgrammar_prefix = meson.project_source_root() / '.deps/xgrammar'
if import('fs').is_file(xgrammar_prefix / 'lib/libxgrammar.a')
  executable(
    'xgrammar_masks',
    files('driver.cpp', 'xgrammar_masks.cpp'),
    cpp_args: '-isystem' + xgrammar_prefix / 'include',
    link_args: ['-O3', '-flto', xgrammar_prefix / 'lib/libxgrammar.a'],
    dependencies: tokenizer,
    build_by_default: false,
  )
endif
