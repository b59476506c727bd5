test_drivers += {'engine_driver': {'sources': files('engine_driver.cpp'), 'dependencies': [cpu_engine]}}
