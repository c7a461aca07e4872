-- Carries out a batch of jobs in order, at one instant, each all or nothing. batch.cpp
-- writes the arguments and reads the reply.
--
-- Redis's time is what limits a fleet, so this only decides and stores. It returns the states that
-- it found, and the sender works out the rest. Every key is read once and written once, and nothing
-- is written until every job is decided.
--
-- `modules` holds the files of modules/ as functions, and `KINDS` the one for each kind of state.

-- An anchor is a first key that only steers the call through a proxy.
if ARGV[3] then table.remove(KEYS, 1) end

local plan = ARGV[1]
local now, linger, latest, value_key_count, term_count, at = struct.unpack('<dddHH', plan)
if now < 0 then
  local time = redis.call('TIME')
  now = time[1] * 1000000 + time[2]
end
-- A call that sat in a stalled Redis has been answered without it, and must not count as well.
if latest > 0 and now > latest then return { err = 'LATE nothing was run' } end

-- Formatting a number is slow, and a batch needs few different ones.
local formatted = {}
local function seconds_to_live(ends_at)
  local micros = ends_at - now + linger
  local seconds = (micros - micros % 1000000) / 1000000 + 1
  local text = formatted[seconds]
  if not text then
    text = string.format('%.0f', seconds)
    formatted[seconds] = text
  end
  return text
end

local values = value_key_count > 0 and modules.values(value_key_count, seconds_to_live)
local logs = value_key_count < #KEYS and modules.logs(now, seconds_to_live)

-- A term is a charge's parameters, without its key. Most batches have only one or two. Each becomes
-- a function (key, times, commit, report) that says how many of `times` identical charges fit.
local ACTIONS = { 'take', 'refund', 'reset', 'undo', 'write_back' }
local runners = {}
for i = 1, term_count do
  local kind, tag, action, writes, extra_count, count, period, step, ttl_slack, ceiling, cost
  kind, tag, action, writes, extra_count, count, period, step, ttl_slack, ceiling, cost, at =
    struct.unpack('<BHBBBdddddd', plan, at)
  local term = {
    tag = tag, action = ACTIONS[action], writes = writes == 1, count = count, period = period,
    step = step, ttl_slack = ttl_slack, ceiling = ceiling, cost = cost,
  }
  -- A charge's receipt, a leaky bucket's longest delay, or calendar boundaries.
  if extra_count > 0 then
    term.extras = { struct.unpack('<' .. string.rep('d', extra_count), plan, at) }
    at = table.remove(term.extras)
  end
  local module = KINDS[kind]
  if not module then return { err = 'ERR unknown kind of state' } end
  runners[i] = module == modules.logs and logs.runner(term)
    or values.runner(term, module(now, modules.mul_div()))
end

-- Each group of jobs starts with a number. Above 0, it is one job of that many charges, and a term
-- and a key follow for each. For 0, a term, two keys and a count follow: that many jobs for every
-- key from the one to the other.
local groups, refused, job = cmsgpack.unpack(ARGV[2]), {}, 0
local first = 1
while groups[first] do
  local last = first + 2 * groups[first]
  if last == first then
    local run, times = runners[groups[first + 1]], groups[first + 4]
    for key = groups[first + 2], groups[first + 3] do
      for i = run(key, times, true, true), times - 1 do refused[#refused + 1] = job + i end
      job = job + times
    end
    first = first + 5
  else
    local fits = true
    for i = first + 2, last, 2 do
      fits = runners[groups[i - 1]](groups[i], 1, false, true) == 1 and fits
    end
    for i = first + 2, fits and last or 0, 2 do
      runners[groups[i - 1]](groups[i], 1, true, false)
    end
    if not fits then refused[#refused + 1] = job end
    first, job = last + 1, job + 1
  end
end

if values then values.save() end
if logs then logs.save() end
return {
  now, values and values.as_found or '', logs and table.concat(logs.summaries) or '', refused,
}
