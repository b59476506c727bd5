subdir('micro')
subdir('rivals/grammars')
subdir('rivals/links')
subdir('rivals/traffic')
