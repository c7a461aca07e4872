-- With logs.lua, the twin of algorithms/sliding_log.cpp. Each of these writes at once, and the log
-- must then be opened again.

local now, seconds_to_live, entry, search = ...

-- Puts these in place of the entries from `rank` on. An amount of 0 or less is left out.
local function rewrite(log, rank, expiries, amounts)
  local key, empty_at, total, added = log.key, nil, log.base, {}
  if rank > log.first then
    local expiry, _, after = entry(log, rank - 1)
    empty_at, total = expiry, after
  end
  if log.foreign then return end
  for i, amount in ipairs(amounts) do
    if amount > 0 then
      local after = (total + amount) % 2 ^ 48
      added[#added + 1] = string.format('%.0f', expiries[i])
      added[#added + 1] = struct.pack('<ddd', expiries[i], total, after)
      empty_at, total = expiries[i], after
    end
  end
  if not empty_at then return redis.call('DEL', key) end

  if log.beyond == 0 then
    redis.call('ZADD', key, '0', log.members[1])
  elseif entry(log, rank) then
    redis.call('ZREMRANGEBYRANK', key, string.format('%d', rank), '-1')
  end
  -- `unpack` fails near 8,000 values.
  for from = 1, #added, 2000 do
    redis.call('ZADD', key, unpack(added, from, math.min(from + 1999, #added)))
  end
  if log.first > 1 then
    redis.call('ZREMRANGEBYRANK', key, '1', string.format('%d', log.first - 1))
  end
  redis.call('EXPIRE', key, seconds_to_live(empty_at))
end

-- Changes the amount that expires at `mark`, and each later entry, whose total includes it.
local function adjust(log, mark, change)
  local own = search(log, mark - 1, 0)
  -- An entry that has been extended is in the next.
  if change < 0 then mark = entry(log, own) end
  if not mark then return end
  if log.beyond == math.huge then
    local rest = redis.call('ZRANGE', log.key, string.format('%d', own), '-1')
    for i, member in ipairs(rest) do log.members[own + i] = member end
    log.beyond = own + #rest
  end
  local expiries, amounts = { mark }, { change }
  for rank = own, math.huge do
    local expiry, before, after = entry(log, rank)
    if not expiry then break end
    local at = expiry == mark and 1 or #expiries + 1
    expiries[at], amounts[at] = expiry, (amounts[at] or 0) + (after - before) % 2 ^ 48
  end
  rewrite(log, own, expiries, amounts)
end

local corrections = {}

function corrections.reset(log) redis.call('DEL', log.key) end

function corrections.refund(log, term)
  local kept = log.used - term.cost
  if kept <= 0 then return corrections.reset(log) end
  local rank = search(log, now, kept)
  local expiry, before = entry(log, rank)
  if expiry then rewrite(log, rank, { expiry }, { kept - (before - log.base) % 2 ^ 48 }) end
end

function corrections.undo(log, term)
  if term.extras[2] > now then adjust(log, term.extras[2], -term.cost) end
end

function corrections.write_back(log, term, latest_expiry)
  local mark = math.min(term.extras[2], latest_expiry)
  local cost = math.min(term.cost, term.ceiling - log.used)
  if mark > now and cost > 0 then adjust(log, mark, cost) end
end

return corrections
