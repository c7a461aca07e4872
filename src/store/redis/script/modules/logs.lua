-- Keeps sliding logs: the twin of algorithms/sliding_log.cpp, on sorted sets.
--
-- Rank 0 is the tag, so a set is never empty between two commands. Each later member is an entry,
-- scored by its expiry: the expiry, then the running total before and after it. Totals wrap.
-- Entries are fetched as needed, changed in `members`, and written once by `save`.

local now, seconds_to_live = ...
local KEYS, call, pack, unpack_entry = KEYS, redis.call, struct.pack, struct.unpack
local ENTRY, ENTRY_BYTES = '<ddd', 24
local SUMMARY = '<dddd'
local WRAP = 2 ^ 48
-- The first read covers a short log whole.
local HEAD = 8

-- Redis is slow to turn a number into an argument, and a batch repeats the same few.
local texts = setmetatable({}, { __index = function(known, number)
  known[number] = string.format('%.0f', number)
  return known[number]
end })

-- By key; false for a key that holds something else.
local opened = {}

local function entry(log, rank)
  local member = log.members[rank]
  if not member then
    member = call('ZRANGE', log.key, texts[rank], texts[rank])[1]
    log.members[rank] = member
  end
  if #member == ENTRY_BYTES then
    local expiry, before, after = unpack_entry(ENTRY, member)
    if expiry > 0 and before >= 0 and after >= 0 and expiry + before + after < 2 ^ 53 then
      return expiry, before, after
    end
  end
  log.foreign = true
  return 0, 0, 0
end

-- The lowest rank from `log.first` on that passes `test`, else the one after the last. The answer
-- is nearly always at the start, so steps widen from there before the search narrows.
local function search(log, test, argument)
  local low, high, step = log.first, log.last + 1, 0
  while low < high do
    local rank = math.min(low + step, math.floor((low + high) / 2))
    if test(log, argument, entry(log, rank)) then
      high = rank
    else
      low, step = rank + 1, 2 * step + 1
    end
  end
  return low
end

local function outlives(_, time, expiry) return expiry > time end

local function reaches(log, amount, _, _, after) return (after - log.base) % WRAP >= amount end

local function open(key, marker)
  local members = redis.pcall('ZRANGE', key, '0', texts[HEAD])
  if members.err or (members[1] and table.remove(members, 1) ~= marker) then return false end
  local size = #members < HEAD and #members or call('ZCARD', key) - 1
  -- Ranks `first` to `last` are live. Those up to `unchanged` are in Redis as they are here.
  local log = {
    key = key, marker = marker, members = members, size = size, first = 1, last = size,
    unchanged = size, base = 0, used = 0, empty_at = 0, changed = false, foreign = false,
  }
  if size == 0 then return log end
  local expiry, base = entry(log, 1)
  if expiry <= now then
    log.first = search(log, outlives, now)
    base = log.first <= size and select(2, entry(log, log.first))
  end
  if base then
    local empty_at, _, total = entry(log, size)
    log.base, log.used, log.empty_at = base, (total - base) % WRAP, empty_at
  end
  return not log.foreign and log
end

-- Makes this the newest entry, with `used` in the log up to and including it.
local function end_with(log, rank, expiry, before, used)
  log.members[rank] = pack(ENTRY, expiry, before, (log.base + used) % WRAP)
  log.last, log.unchanged = rank, math.min(log.unchanged, rank - 1)
  log.used, log.empty_at = used, expiry
end

local function append(log, expiry, amount)
  end_with(log, log.last + 1, expiry, (log.base + log.used) % WRAP, log.used + amount)
end

local function expiry_of_new_entry(term)
  local expiry = now + term.period + term.step - 1
  return expiry - expiry % term.step
end

local actions = {}

function actions.take(log, term)
  local expiry, used = expiry_of_new_entry(term), log.used
  if used > 0 and (expiry <= log.empty_at or used >= term.count) then
    local _, before = entry(log, log.last)
    end_with(log, log.last, math.max(expiry, log.empty_at), before, used + term.cost)
  else
    append(log, expiry, term.cost)
  end
end

function actions.reset(log)
  log.last, log.unchanged = log.first - 1, math.min(log.unchanged, log.first - 1)
  log.used, log.empty_at = 0, 0
end

function actions.refund(log, term)
  local kept = log.used - term.cost
  if kept <= 0 then return actions.reset(log) end
  local rank = math.min(search(log, reaches, kept), log.last)
  local expiry, before = entry(log, rank)
  end_with(log, rank, expiry, before, kept)
end

-- Changes the amount that expires at `mark`, and each later entry, whose total includes it.
local function adjust(log, mark, change)
  local own = search(log, outlives, mark - 1)
  local has_entry = own <= log.last and entry(log, own) == mark
  if change < 0 and not has_entry then return end
  local expiries, amounts = { mark }, { change }
  for rank = own, log.last do
    local expiry, before, after = entry(log, rank)
    local amount, at = (after - before) % WRAP, expiry == mark and 1 or #expiries + 1
    expiries[at], amounts[at] = expiry, (amounts[at] or 0) + amount
    log.used = log.used - amount
  end

  log.last, log.unchanged = own - 1, math.min(log.unchanged, own - 1)
  log.empty_at = own > log.first and entry(log, own - 1) or 0
  for i, amount in ipairs(amounts) do
    if amount > 0 then append(log, expiries[i], amount) end
  end
end

function actions.undo(log, term) adjust(log, term.extras[2], -term.cost) end

function actions.write_back(log, term)
  local mark = math.min(term.extras[2], expiry_of_new_entry(term))
  local cost = math.min(term.cost, term.ceiling - log.used)
  if mark > now and cost > 0 then adjust(log, mark, cost) end
end

local function write(log)
  local key = log.key
  if log.used == 0 then return call('DEL', key) end
  if log.unchanged < log.size then
    call('ZREMRANGEBYRANK', key, texts[log.unchanged + 1], '-1')
  end
  for rank = log.unchanged + 1, log.last do
    local expiry = texts[(entry(log, rank))]
    if log.size == 0 then
      call('ZADD', key, '0', log.marker, expiry, log.members[rank])
    else
      call('ZADD', key, expiry, log.members[rank])
    end
  end
  if log.first > 1 then call('ZREMRANGEBYRANK', key, '1', texts[log.first - 1]) end
  call('EXPIRE', key, seconds_to_live(log.empty_at))
end

local logs = { summaries = {} }

-- All that the sender needs in order to work out its answer: what is used and when the log is
-- empty, and when its oldest `amount` will have expired.
local function summarise(log, amount)
  local expired_at = 0
  if amount > 0 and amount <= log.used then
    expired_at = entry(log, math.min(search(log, reaches, amount), log.last))
  else
    amount = 0
  end
  return pack(SUMMARY, log.used, log.empty_at, amount, expired_at)
end

function logs.runner(term)
  local summaries, act, takes = logs.summaries, actions[term.action], term.action == 'take'
  local marker = pack('<H', term.tag)
  local function run_once(key, commit, report)
    if opened[key] == nil then opened[key] = open(KEYS[key], marker) end
    local log = opened[key]
    local excess = log and log.used + term.cost - term.ceiling
    if report then
      local summary = log and summarise(log, takes and excess or log.used - term.cost)
      summaries[#summaries + 1] = log and not log.foreign and summary or pack(SUMMARY, -1, 0, 0, 0)
    end
    if not log or log.foreign or (takes and excess > 0) then return false end
    if commit and term.writes then
      act(log, term)
      log.changed = true
    end
    return true
  end
  return function(key, times, commit, report)
    local fitted = 0
    for _ = 1, times do
      if run_once(key, commit, report) then fitted = fitted + 1 end
    end
    return fitted
  end
end

function logs.save()
  for _, log in pairs(opened) do
    if log and log.changed and not log.foreign then write(log) end
  end
end

return logs
