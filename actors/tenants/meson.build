tenants = declare_dependency(
  dependencies: cluster,
  link_with: static_library(
    'tenants',
    files(
      'key_reader.cpp',
      'subnet.cpp',
      'tenant_reloader.cpp',
      'tenant_spec.cpp',
      'tenant_table.cpp',
    ),
    dependencies: cluster,
    override_options: one_unit,
  ),
)
