executable('engine_speed', 'engine_speed.cpp', dependencies: cpu_engine, build_by_default: false)

subdir('links')
