subdir('hub')
subdir('gateway')
subdir('bench')
