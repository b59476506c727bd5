# Valijson is only headers. Those that tools/setup has unpacked come before the system's.
valijson_headers = meson.project_source_root() / '.deps/valijson/include'
valijson_args = ['-DVALIJSON_USE_EXCEPTIONS=1']
if import('fs').is_dir(valijson_headers)
  valijson_args += '-isystem' + valijson_headers
endif
cpp.has_header('valijson/validator.hpp', args: valijson_args, required: true)

validation = declare_dependency(
  dependencies: tokenizer,
  link_with: static_library(
    'validation',
    files(
      'added_keywords.cpp',
      'decimal.cpp',
      'ecma_regex.cpp',
      'evaluator.cpp',
      'formats.cpp',
      'json_tree.cpp',
      'library_keywords.cpp',
      'references.cpp',
      'unevaluated.cpp',
    ),
    cpp_args: valijson_args,
    dependencies: [tokenizer, tokenizer_deps],
    override_options: one_unit,
  ),
)
