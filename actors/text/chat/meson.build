chat_template = declare_dependency(dependencies: schema)
