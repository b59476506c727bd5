unit_tests += {
  'sockets': {
    'sources': files(
      '../net/http_clients_test.cpp',
      '../net/http_server_test.cpp',
      '../net/origin_test.cpp',
      'event_sockets_test.cpp',
    ),
    'dependencies': [upstream_sockets],
  },
}
