-- Fails unless this server would run every command of a batch now, and changes nothing. A script
-- has no rollback, so an ACL that lacks one command must be found before real keys are touched.

local key = KEYS[1]
local commands = {
  { 'SET', key, '', 'XX', 'EX', '1' }, { 'ZADD', key, 'XX', '0', '' }, { 'MGET', key },
  { 'SETRANGE', key, '0', '' }, { 'EXISTS', key }, { 'ZCARD', key }, { 'ZRANGE', key, '0', '0' },
  { 'ZREMRANGEBYRANK', key, '0', '0' }, { 'EXPIRE', key, '1' }, { 'DEL', key },
  ARGV[1] == 'time' and { 'TIME' } or nil,
}
for _, command in ipairs(commands) do
  local reply = redis.pcall(unpack(command))
  if type(reply) == 'table' and reply.err then
    return { err = reply.err .. ' (for ' .. command[1] .. ')' }
  end
end
return 1
