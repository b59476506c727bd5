test_drivers += {'fetch_model': {'sources': files('fetch_model.cpp'), 'dependencies': [hub]}}
