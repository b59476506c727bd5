cpp.has_header('boost/beast/version.hpp', dependencies: schema_deps, required: true)

net_deps = [
  text,
  transport,
  dependency('libcurl', version: '>=7.87', include_type: 'system'),
  dependency('libssl', include_type: 'system'),
]

net = declare_dependency(
  dependencies: net_deps,
  link_with: static_library(
    'net',
    files(
      'body_budget.cpp',
      'channel.cpp',
      'client_connection.cpp',
      'connection_pool.cpp',
      'curl_client.cpp',
      'dialer.cpp',
      'http.cpp',
      'http_clients.cpp',
      'http_connection.cpp',
      'http_server.cpp',
      'origin.cpp',
      'request_reader.cpp',
      'response_reader.cpp',
      'tls_contexts.cpp',
    ),
    dependencies: net_deps,
    override_options: one_unit,
  ),
)
