unit_tests += {
  'cluster': {
    'sources': files('../client/client_test.cpp', 'block_fetch_test.cpp', 'faults_test.cpp', 'remote_test.cpp'),
    'dependencies': [cluster, gateway, memory_transport, router, timed_engine, worker],
  },
}
