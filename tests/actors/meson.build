subdir('cluster')
subdir('replies')
subdir('shard')
subdir('text/gguf')
subdir('text/jinja')
subdir('text/tokenizer')
subdir('upstream')

# Programs are few, since each pays for compiling GoogleTest's headers.
unit_tests += {
  'runtime': {'sources': files('runtime/actor_test.cpp', 'runtime/mailbox_test.cpp'), 'dependencies': [runtime]},
  'policies': {
    'sources': files(
      '../gpu/timed/timed_engine_test.cpp',
      'router/block_directory_test.cpp',
      'router/block_index_test.cpp',
      'router/dispatcher_test.cpp',
      'router/hot_prefixes_test.cpp',
      'scaler/scale_plan_test.cpp',
      'session/attempt_machine_test.cpp',
      'session/checkpoint_planner_test.cpp',
      'session/history_test.cpp',
      'worker/bad_peer_test.cpp',
      'worker/batch_test.cpp',
      'worker/block_pool_test.cpp',
      'worker/drafter_test.cpp',
      'worker/hybrid_batch_test.cpp',
      'worker/min_tokens_test.cpp',
    ),
    'dependencies': [router, scaler, session, timed_engine, worker],
  },
  'text': {'sources': files('text/reply_text_test.cpp', 'text/text_model_test.cpp'), 'dependencies': [text]},
}
