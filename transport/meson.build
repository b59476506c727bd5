transport = declare_dependency(
  dependencies: schema,
  link_with: static_library('transport', files('host_port.cpp', 'socket_address.cpp'), dependencies: schema),
)

ucx_transport = declare_dependency(dependencies: transport)
memory_transport = declare_dependency(dependencies: transport)
