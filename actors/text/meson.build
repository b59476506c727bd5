subdir('jinja')
subdir('tokenizer')
