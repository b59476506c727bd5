cpp.has_header('toml.hpp', dependencies: schema_deps, required: true)

# The parser takes long to optimise, and reads one small file.
toml = static_library('toml', 'config/toml.cpp', dependencies: schema, override_options: ['optimization=1'])

cluster = declare_dependency(
  dependencies: [runtime, dependency('dl')],
  link_with: [
    toml,
    static_library(
      'cluster',
      files('drain_request.cpp', 'node_agent.cpp', 'config/plain_text.cpp', 'plugin.cpp', 'config/settings.cpp'),
      dependencies: runtime,
      override_options: one_unit,
    ),
  ],
)
