subdir('model')
subdir('cpu')
subdir('cuda')
subdir('timed')
