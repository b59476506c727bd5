subdir('text')
