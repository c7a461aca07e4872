-- Carries out a batch of jobs in order, at one instant, each all or nothing. store/redis/batch.cpp
-- writes the arguments and reads the reply; docs/stored-format.md describes the keys.
--
-- Every key is read once and written once, and nothing is written until every job is decided.
-- The build puts the other files of this folder in `modules`, as functions.

local plan, charges, unpack_plan = ARGV[1], ARGV[2], struct.unpack
local now, linger, value_key_count, term_count, at = unpack_plan('<ddHH', plan)
if now < 0 then
  local time = redis.call('TIME')
  now = time[1] * 1000000 + time[2]
end

local STATE = '<Hddd'
local FOREIGN_STATE = string.rep('\0', 26)
local ACTIONS = { 'take', 'give', 'forget' }
local ALGORITHMS = { 'bucket', 'fixed_window', 'sliding_window' }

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

local mul_div = modules.mul_div()
local values = value_key_count > 0 and modules.values(value_key_count, seconds_to_live, STATE)
local logs = value_key_count < #KEYS and modules.logs(now, seconds_to_live, STATE)

-- Lua has no calendar, so a term lists the boundaries around the sender's time. Beyond them the
-- term refuses, and the sender reports that the clocks disagree.
local function choose_calendar_end(term, ...)
  local boundaries = { ... }
  for i = 2, #boundaries do
    if boundaries[i - 1] <= now and now < boundaries[i] then term.calendar_end = boundaries[i] end
  end
  if not term.calendar_end then term.ceiling = -1 end
end

-- A term is what a charge asks, apart from its key. Most batches have only one or two.
local terms, algorithms = {}, {}
for i = 1, term_count do
  local kind, tag, action, count, period, step, ceiling, cost
  kind, tag, action, count, period, step, ceiling, cost, at = unpack_plan('<BHBddddd', plan, at)
  local name = ALGORITHMS[kind]
  if name and not algorithms[name] then algorithms[name] = modules[name](now, mul_div) end
  terms[i] = {
    keeper = name and values or logs, algorithm = name and algorithms[name], tag = tag,
    action = ACTIONS[action], count = count, period = period, step = step, ceiling = ceiling,
    cost = cost,
  }
  if step < 0 then
    local a, b, c, d
    a, b, c, d, at = unpack_plan('<dddd', plan, at)
    choose_calendar_end(terms[i], a, b, c, d)
  end
end

local reply, replies = { struct.pack('<d', now) }, 1
local job_keys, job_terms, job_used, job_size, accepted = {}, {}, {}, 0, true
for offset = 1, #charges, 5 do
  local key, term_index, ends_job = unpack_plan('<HHB', charges, offset)
  local term = terms[term_index]
  local used = term.keeper.used(key, term)
  accepted = accepted and used and used + term.cost <= term.ceiling
  job_size = job_size + 1
  job_keys[job_size], job_terms[job_size], job_used[job_size] = key, term, used

  if ends_job == 1 then
    replies = replies + 1
    reply[replies] = accepted and 'y' or 'n'
    for i = 1, job_size do
      key, term, used = job_keys[i], job_terms[i], job_used[i]
      if accepted and term.action then
        reply[replies + i] = term.keeper.change(key, term, used)
      else
        reply[replies + i] = used and term.keeper.describe(key, term) or FOREIGN_STATE
      end
    end
    replies, job_size, accepted = replies + job_size, 0, true
  end
end

if values then values.save() end
if logs then logs.save() end
return table.concat(reply)
