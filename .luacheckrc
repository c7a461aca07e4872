std = 'lua51'
max_line_length = 100
read_globals = { 'redis', 'struct', 'cmsgpack', 'KEYS', 'ARGV', 'modules', 'KIND', 'KINDS' }
