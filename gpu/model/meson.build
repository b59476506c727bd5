subdir('gguf')

model_deps = [schema, gguf, dependency('libxxhash', include_type: 'system')]

# g++ vectorizes the loops that convert weights only at this level, which loads a model three times as fast.
vectorized = ['optimization=3']

model = declare_dependency(
  dependencies: model_deps,
  link_with: static_library(
    'model',
    files(
      'config/describe.cpp',
      'config/gguf_config.cpp',
      'config/gguf_translation.cpp',
      'config/layer_readers.cpp',
      'config/model_config.cpp',
      'config/quantization_config.cpp',
      'config/rope.cpp',
      'layers/token_batch.cpp',
      'loaders/element_type.cpp',
      'loaders/gguf_names.cpp',
      'loaders/gguf_tensors.cpp',
      'loaders/quantization.cpp',
      'loaders/quantized_blocks.cpp',
      'loaders/safetensors.cpp',
      'loaders/safetensors_folder.cpp',
      'loaders/stored_tensors.cpp',
      'loaders/tensor_file.cpp',
      'loaders/tensor_finder.cpp',
      'loaders/tensor_reader.cpp',
    ),
    dependencies: model_deps,
    override_options: vectorized,
  ),
)
