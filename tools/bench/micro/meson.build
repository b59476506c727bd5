executable('engine_speed', 'engine_speed.cpp', dependencies: [engine_factory, cuda_engine], build_by_default: false)

executable('machine_peak', 'machine_peak.cpp', dependencies: cpu_engine, build_by_default: false)

executable('mailbox_speed', 'mailbox_speed.cpp', dependencies: runtime, build_by_default: false)

subdir('gpu')
subdir('router')
