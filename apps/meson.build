subdir('hub')
subdir('bench')
