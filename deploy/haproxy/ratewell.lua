-- The action `http-request lua.ratewell`, which asks Ratewell through haproxy.cfg's `listen`
-- section. It relays a refusal, or sets txn.ratewell.allowed. HAProxy carries on after a script
-- fails, so it is the configuration that refuses a request without that variable.
-- luacheck: read globals core

local ADDRESS = 'abns@ratewell'
-- Above that section's own time-outs.
local TIMEOUT_SECONDS = 20

-- These describe the client's connection or body, or are ours to set.
local WITHHELD = {
  ['connection'] = true, ['content-length'] = true, ['expect'] = true, ['keep-alive'] = true,
  ['te'] = true, ['transfer-encoding'] = true, ['upgrade'] = true,
  ['x-forwarded-host'] = true, ['x-forwarded-method'] = true, ['x-forwarded-uri'] = true,
}

local VARIABLE_OF_FIELD = {
  ['ratelimit'] = 'txn.ratewell.state',
  ['ratelimit-policy'] = 'txn.ratewell.policy',
  ['x-ratelimit-limit'] = 'txn.ratewell.limit',
  ['x-ratelimit-remaining'] = 'txn.ratewell.remaining',
  ['x-ratelimit-reset'] = 'txn.ratewell.reset',
}

local function question_about(txn)
  local lines = { 'GET /v1/auth/haproxy HTTP/1.1', 'host: ratewell', 'connection: close' }
  local function add(name, value) lines[#lines + 1] = name .. ': ' .. value end

  for name, values in pairs(txn.http:req_get_headers()) do
    if not WITHHELD[name] then
      -- HAProxy numbers a header's values from 0.
      for i = 0, #values do add(name == 'host' and 'x-forwarded-host' or name, values[i]) end
    end
  end
  -- A peer on a Unix socket has no address.
  add('x-forwarded-for', txn.f:src() or 'unix:')
  add('x-forwarded-method', txn.f:method())
  add('x-forwarded-uri', txn.f:url())
  return table.concat(lines, '\r\n') .. '\r\n\r\n'
end

-- Returns the whole reply, or nothing.
local function ask(question)
  local socket = core.tcp()
  socket:settimeout(TIMEOUT_SECONDS)
  local reply = socket:connect(ADDRESS) and socket:send(question) and socket:receive('*a')
  socket:close()
  return reply
end

local function parse(reply)
  local status, head, body = reply:match('^HTTP/1%.%d (%d%d%d)(.-\r\n)\r\n(.*)$')
  local headers = {}
  for name, value in (head or ''):gmatch('\n([%w-]+): ([^\r]*)') do
    headers[name:lower()] = value
  end
  return tonumber(status), headers, body
end

local function limit(txn)
  local status, headers, body = parse(ask(question_about(txn)) or '')
  for field, variable in pairs(VARIABLE_OF_FIELD) do
    if headers[field] then txn:set_var(variable, headers[field]) end
  end
  if status == 200 then
    txn:set_var('txn.ratewell.allowed', true)
  elseif status and status < 500 then
    local refusal = txn:reply({ status = status, body = body })
    for _, name in ipairs({ 'content-type', 'retry-after' }) do
      if headers[name] then refusal:add_header(name, headers[name]) end
    end
    txn:done(refusal)
  end
end

core.register_action('ratewell', { 'http-req' }, limit)
