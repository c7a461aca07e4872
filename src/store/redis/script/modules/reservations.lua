-- Reserves, renews and settles: the twin of algorithms/reserving.cpp. A record is one string.
--
-- In `groups`, a record's charge follows that of its slots, which follows that of its rate, if it
-- has one. The slots' runner only decides, and the record's makes every change.
local now, seconds_to_live, first_key, groups, rates, open_slots, hold, release, save_slots = ...
local RECORD, RECORD_KIND, MOST_OPEN = '<HddddddB', 7, 10000
local TAKE, RESET, UNDO, RENEW, SETTLE = 1, 3, 4, 6, 7

-- What the current job found, by key, and what all found, which is reported as the job left it.
local opened, found = {}, {}

-- The string at each key that may be a record. `unpack` fails near 8,000 values.
local values = {}
for from = first_key, #KEYS, 1000 do
  for i, value in ipairs(redis.call('MGET', unpack(KEYS, from, math.min(from + 999, #KEYS)))) do
    values[from + i - 1] = value
  end
end

-- An id that is unknown has no estimate.
local function read(key, tag)
  local value = values[key]
  local found_tag, ends_at, ttl, estimate, charged_at, mark, fraction, settled
  if value and #value == 51 then
    found_tag, ends_at, ttl, estimate, charged_at, mark, fraction, settled =
      struct.unpack(RECORD, value)
  end
  local is_ours = found_tag == tag and ends_at >= 0 and ttl > 0 and estimate >= 0
  return {
    key = key, tag = tag, is_foreign = value and not is_ours, outcome = 0, ends_at = ends_at,
    ttl = ttl, estimate = is_ours and now < ends_at + ttl and estimate, charged_at = charged_at,
    mark = mark, fraction = fraction, settled = settled,
  }
end

local function packed(record)
  if not record.estimate then return struct.pack(RECORD, 0xFE, 0, 0, 0, 0, 0, 0, 0) end
  return struct.pack(RECORD, record.tag, record.ends_at, record.ttl, record.estimate,
    record.charged_at, record.mark, record.fraction, record.settled)
end

local function write(record)
  local key, forgotten_at = record.key, record.ends_at + record.ttl
  if forgotten_at <= now then return end
  -- MGET reports a key of another type as absent, and NX leaves that alone.
  local condition = values[key] and 'XX' or 'NX'
  values[key] = packed(record)
  record.packed = values[key]
  redis.call('SET', KEYS[key], values[key], 'EX', seconds_to_live(forgotten_at), condition)
end

local function slots_runner(action, tag, ceiling, cost)
  return function(key, times, commit, report)
    if report then opened[key] = open_slots(KEYS[key], tag) end
    local slots = opened[key]
    for _ = 1, report and times or 0 do found[#found + 1] = slots end
    if slots.is_foreign or action == TAKE
      and (slots.used + cost > ceiling or cost > 0 and slots.count >= MOST_OPEN) then
      return 0
    end
    if action == RESET and commit then
      slots.count = 0
      save_slots(slots)
    end
    return times
  end
end

local function holder(term, record)
  return record.ends_at, term.has_rate and 1 or record.estimate, term.high, term.low
end

local function reserve(term, record, slots, at)
  record.ends_at, record.ttl, record.estimate = now + term.ttl, term.ttl, term.cost
  record.charged_at, record.mark, record.fraction, record.settled = now, 0, 0, 0
  if term.has_rate then record.mark, record.fraction = rates.mark_of(at - 4) end
  write(record)
  save_slots(slots, hold(slots, holder(term, record)))
end

local function remove(term, record, slots)
  if slots and record.estimate then release(slots, holder(term, record)) end
  if values[record.key] then redis.call('DEL', KEYS[record.key]) end
  record.estimate, values[record.key] = false, false
end

-- These give the outcome: 0 if nothing changed, 2 if the reservation was still held, and else 1.
local function renew(term, record, slots, is_open)
  if not (is_open and (release(slots, holder(term, record)) or term.copy)) then return 0 end
  if term.ttl > 0 then record.ttl = term.ttl end
  record.ends_at = term.copy and math.max(record.ends_at, term.copy.ends_at) or now + record.ttl
  write(record)
  save_slots(slots, hold(slots, holder(term, record)))
  return 2
end

local function settle(term, record, slots, is_open, at)
  local excess = term.has_rate and term.cost >= 0 and term.cost - record.estimate or 0
  if excess > 0 and not rates.correct(at - 4, excess, record) then return 0 end
  local was_held = release(slots, holder(term, record)) or (term.copy and is_open)
  if excess < 0 and was_held then rates.correct(at - 4, excess, record) end
  record.ends_at, record.settled = now, 1
  write(record)
  return was_held and 2 or 1
end

local function amend(term, record, slots, at)
  local copy = term.copy
  if copy and copy.estimate >= 0 and not record.estimate then
    for name, value in pairs(copy) do record[name] = value end
  elseif term.may_be_duplicate and copy.estimate > 0 and record.charged_at ~= copy.charged_at then
    record.is_duplicate = rates.correct(at - 4, -copy.estimate, copy)
  end
  if not record.estimate or record.settled == 1 then return end
  local is_open = term.as_of < record.ends_at
  record.outcome = (term.action == RENEW and renew or settle)(term, record, slots, is_open, at)
end

local CHANGES = {
  [TAKE] = reserve, [RESET] = remove, [UNDO] = remove, [RENEW] = amend, [SETTLE] = amend,
}

-- `as_of` is 0 unless the change was made in an outage. Such a one has a copy of the record, which
-- may be a duplicate if `writes` is 2. A `cost` or `estimate` below 0 stands for none.
local function record_runner(action, writes, tag, high, low, ttl, has_rate, as_of, cost, open_until,
                             estimate, charged_at, mark, fraction)
  local term = {
    action = action, high = high, low = low, ttl = ttl, has_rate = has_rate == 1, cost = cost,
    as_of = now,
  }
  if as_of > 0 then
    term.as_of, term.may_be_duplicate = as_of, writes == 2
    term.copy = {
      ends_at = open_until, ttl = ttl, estimate = estimate, charged_at = charged_at, mark = mark,
      fraction = fraction, settled = 0,
    }
  end
  local change = writes > 0 and CHANGES[action]
  return function(key, _, commit, report, at)
    if report then
      opened[key] = read(key, tag)
      found[#found + 1] = opened[key]
    end
    local record = opened[key]
    if record.is_foreign or (action == TAKE and record.estimate) then return 0 end
    if commit and change then
      change(term, record, action ~= RESET and opened[groups[at - 2]], at)
    end
    return 1
  end
end

local function summaries()
  for i, state in ipairs(found) do
    if state.outcome then
      local outcome = string.char(state.outcome, state.is_duplicate and 1 or 0)
      found[i] = state.is_foreign and string.rep('\0', 53)
        or (state.packed or packed(state)) .. outcome
    else
      local used = state.is_foreign and -1 or state.used
      found[i] = struct.pack('<ddd', used, state.count, state.ends_at)
    end
  end
  return table.concat(found)
end

local function runner_of(kind, action, writes, tag, ...)
  if kind == RECORD_KIND then return record_runner(action, writes, tag, ...) end
  return slots_runner(action, tag, select(5, ...))
end

return runner_of, summaries
