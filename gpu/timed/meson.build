timed_engine = declare_dependency(
  dependencies: schema,
  link_with: static_library('timed_engine', 'timed_engine.cpp', dependencies: schema, build_by_default: false),
)
