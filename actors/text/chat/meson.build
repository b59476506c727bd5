chat_template = declare_dependency(
  dependencies: jinja,
  link_with: static_library(
    'chat_template',
    files(
      'chat_template.cpp',
      'continuation.cpp',
      'template_capabilities.cpp',
      'message_values.cpp',
      'template_files.cpp',
    ),
    dependencies: jinja,
    override_options: one_unit,
  ),
)
