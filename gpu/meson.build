subdir('model')
subdir('cpu')
subdir('timed')
