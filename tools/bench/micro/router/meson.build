executable(
  'router_speed',
  'fleet_history.cpp',
  'router_speed.cpp',
  dependencies: router,
  build_by_default: false,
)
