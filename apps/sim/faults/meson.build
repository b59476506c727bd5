faults = declare_dependency(
  link_with: static_library(
    'faults',
    files(
      'active_faults.cpp',
      'bugs.cpp',
      'campaign.cpp',
      'cluster.cpp',
      'final_state_checker.cpp',
      'link_monitor.cpp',
      'script.cpp',
      'tap.cpp',
      'traffic.cpp',
      'trial.cpp',
    ),
    dependencies: sim,
    # A trial spends its time in the actors.
    override_options: one_unit + ['optimization=1'],
  ),
  dependencies: sim,
)
