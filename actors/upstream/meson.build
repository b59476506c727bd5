upstream_deps = [runtime]

upstream = declare_dependency(
  dependencies: upstream_deps,
  link_with: static_library(
    'upstream',
    files(
      'attendant.cpp',
      'docket.cpp',
      'engine_card.cpp',
      'engine_counter.cpp',
      'engine_errors.cpp',
      'engine_request.cpp',
      'event_feed.cpp',
      'event_index.cpp',
      'guessed_index.cpp',
      'http_actor.cpp',
      'keeper.cpp',
      'kv_events.cpp',
      'reply_scanner.cpp',
      'slots.cpp',
      'survey.cpp',
      'upstream.cpp',
      'upstream_index.cpp',
    ),
    dependencies: upstream_deps,
    override_options: one_unit,
  ),
)
