unit_tests += {'tokenizer': {'sources': files('tokenizer_test.cpp'), 'dependencies': [tokenizer]}}
test_drivers += {'tokenize': {'sources': files('tokenize.cpp'), 'dependencies': [gguf_text], 'options': []}}
