subdir('hub')
subdir('gateway')
subdir('bench')
subdir('reprise')
