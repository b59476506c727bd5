test_drivers += {
  # The whole program, with the emulation in place of CUDA.
  'emulated_reprise': {
    'sources': [],
    'objects': [reprise.extract_all_objects(recursive: false), libreprise.extract_all_objects(recursive: false)],
    'dependencies': [parts, emulated_cuda_engine],
  },
  'scripted_server': {
    'sources': files('scripted_server.cpp'),
    'dependencies': [gateway, router, timed_engine, worker],
  },
}
