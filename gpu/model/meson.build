model_deps = [schema, dependency('libxxhash', include_type: 'system')]

model = declare_dependency(
  dependencies: model_deps,
  link_with: static_library(
    'model',
    files('checkpoint.cpp', 'model_config.cpp', 'random_tensors.cpp', 'safetensors.cpp', 'token_batch.cpp'),
    dependencies: model_deps,
  ),
)
