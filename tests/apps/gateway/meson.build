unit_tests += {
  'gateway': {
    'sources': files(
      '../../actors/tenants/tenants_test.cpp',
      'agent_items_test.cpp',
      'any_api.cpp',
      'call_pieces_test.cpp',
      'every_api_test.cpp',
      'gateway_test.cpp',
      'generation_fields_test.cpp',
      'messages_test.cpp',
      'observability_test.cpp',
      'request_checks_test.cpp',
      'responses_test.cpp',
      'routes_test.cpp',
      'seeded_test.cpp',
      'session_directory_test.cpp',
      'session_names_test.cpp',
      'tenancy_test.cpp',
    ),
    'dependencies': [gateway, memory_transport, router, timed_engine, worker],
  },
}
