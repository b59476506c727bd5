test_drivers += {'render_template': {'sources': files('render_template.cpp'), 'dependencies': [chat_template]}}
