# The whole program, with the emulation in place of CUDA.
test_drivers += {
  'emulated_reprise': {
    'sources': [],
    'objects': [reprise.extract_all_objects(recursive: false), libreprise.extract_all_objects(recursive: false)],
    'dependencies': [parts, emulated_cuda_engine],
  },
}
