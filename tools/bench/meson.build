subdir('micro')
subdir('rivals/links')
subdir('rivals/traffic')
