-- For wrk. Arguments: method, path, how many keys, which to start at, and optionally the mean
-- pause in milliseconds.
-- luacheck: globals wrk init request delay done

local requests, sent = {}, 0

function init(arguments)
  local method, path, keys, start, pause = unpack(arguments)
  sent = tonumber(start)
  for i = 1, tonumber(keys) do
    requests[i] = wrk.format(method, path .. '?key=user-' .. i * 7919 % keys)
  end
  if pause then
    delay = function() return math.floor(2 * pause * math.random() + math.random()) end
  end
end

function request()
  sent = sent % #requests + 1
  return requests[sent]
end

function done(summary, latency)
  local errors = summary.errors
  print(summary.requests, summary.duration, latency:percentile(50), latency:percentile(99),
    errors.status, errors.connect + errors.read + errors.write + errors.timeout)
end
