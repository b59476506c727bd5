unit_tests += {
  'transport': {
    'sources': files(
      'bulk_pool_test.cpp',
      'contract_test.cpp',
      'host_port_test.cpp',
      'protocol_test.cpp',
      'timing_test.cpp',
    ),
    'dependencies': [memory_transport, ucx_transport],
  },
}
test_drivers += {'link_node': {'sources': files('link_node.cpp'), 'dependencies': [ucx_transport]}}
