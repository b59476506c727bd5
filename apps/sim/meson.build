sim_deps = [client, cluster, memory_transport, router, scaler, session, shard, timed_engine, worker, workload]
sim = declare_dependency(
  link_with: static_library(
    'sim',
    files(
      'call_log.cpp',
      'driver.cpp',
      'fleet_spec.cpp',
      'plain_model.cpp',
      'rival_router.cpp',
      'rivals.cpp',
      'simulate.cpp',
      'world.cpp',
    ),
    dependencies: sim_deps,
    override_options: one_unit,
  ),
  dependencies: sim_deps,
)
