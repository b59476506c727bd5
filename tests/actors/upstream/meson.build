unit_tests += {
  'upstream': {
    'sources': files(
      'engine_faults_test.cpp',
      'event_feed_test.cpp',
      'forwarding_test.cpp',
      'kv_events_test.cpp',
      'model_names_test.cpp',
      'parts_test.cpp',
      'routing_test.cpp',
      'streamed_calls_test.cpp',
      'translation_test.cpp',
    ),
    'dependencies': [cluster, gateway, memory_transport, router, timed_engine, upstream, worker],
  },
}
