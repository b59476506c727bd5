subdir('jinja')
subdir('chat')
subdir('tokenizer')
