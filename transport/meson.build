transport = declare_dependency(
  dependencies: schema,
  link_with: static_library(
    'transport',
    files(
      'bulk_pool.cpp',
      'host_port.cpp',
      'link/command_queue.cpp',
      'link/connection_manager.cpp',
      'link/handshake.cpp',
      'link/inbox.cpp',
      'link/link.cpp',
      'link/outbox.cpp',
      'link/redial_schedule.cpp',
      'socket_address.cpp',
    ),
    dependencies: schema,
    override_options: one_unit,
  ),
)

# The links' thread has no current CUDA context. From 1.19 on, UCX uses that of the memory which it moves.
ucx = dependency('ucx', version: '>=1.19', include_type: 'system')
ucx_transport = declare_dependency(
  dependencies: transport,
  link_with: static_library(
    'ucx_transport',
    files(
      'ucx/peer_endpoints.cpp',
      'ucx/ucx_context.cpp',
      'ucx/poller.cpp',
      'ucx/tcp_socket.cpp',
      'ucx/ucx_transport.cpp',
      'ucx/ucx_driver.cpp',
    ),
    dependencies: [transport, ucx],
    override_options: one_unit,
  ),
)

memory_transport = declare_dependency(
  dependencies: transport,
  link_with: static_library(
    'memory_transport',
    files('memory/fabric.cpp', 'memory/memory_network.cpp', 'memory/memory_driver.cpp'),
    dependencies: transport,
    override_options: one_unit,
    build_by_default: false,
  ),
)
