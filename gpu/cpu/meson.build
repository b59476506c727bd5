cpu_engine = declare_dependency(dependencies: schema)
