test_drivers += {'describe_text': {'sources': files('describe_text.cpp'), 'dependencies': [gguf_text]}}
