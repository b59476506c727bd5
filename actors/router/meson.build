router = declare_dependency(
  dependencies: runtime,
  link_with: static_library(
    'router',
    files(
      'block_directory.cpp',
      'block_index.cpp',
      'block_table.cpp',
      'dispatcher.cpp',
      'fleet.cpp',
      'holder_sets.cpp',
      'least_cost.cpp',
      'plain_policies.cpp',
      'prompt_survey.cpp',
      'quotas.cpp',
      'router.cpp',
      'waiting_room.cpp',
      'worker_view.cpp',
      'working_set.cpp',
    ),
    dependencies: runtime,
    override_options: one_unit,
  ),
)
