subdir('jinja')
subdir('chat')
subdir('tokenizer')

text = declare_dependency(
  dependencies: [chat_template, tokenizer],
  link_with: static_library(
    'text',
    files('reply_text.cpp', 'text_model.cpp'),
    dependencies: [chat_template, tokenizer],
    override_options: one_unit,
  ),
)
