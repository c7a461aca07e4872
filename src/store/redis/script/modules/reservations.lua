-- Reserves, renews and settles: the twin of algorithms/reserving.cpp. A record is one string.
--
-- In `groups`, a record's charge follows that of its slots, which follows that of its rate, if it
-- has one. The slots' runner only decides, and the record's makes every change.
local now, seconds_to_live, groups, rates, open_slots, hold, release, save_slots = ...
local RECORD, RECORD_KIND, MOST_OPEN = '<HddddddB', 7, 10000
local TAKE, RESET, UNDO, RENEW, SETTLE = 1, 3, 4, 6, 7

-- What the current job found, by key, and what all found, which is reported as the job left it.
local opened, found = {}, {}

local function read(key, tag)
  local value = redis.call('MGET', key)[1]
  local record = { key = key, tag = tag, exists = value, is_foreign = value, outcome = 0 }
  if not value or #value ~= 51 then return record end
  local found_tag, ends_at, ttl, estimate, charged_at, mark, fraction, settled =
    struct.unpack(RECORD, value)
  record.is_foreign = not (found_tag == tag and ends_at >= 0 and ttl > 0 and estimate >= 0)
  if record.is_foreign or ends_at + ttl <= now then return record end
  record.ends_at, record.ttl, record.estimate, record.settled = ends_at, ttl, estimate, settled
  record.charged_at, record.mark, record.fraction = charged_at, mark, fraction
  return record
end

local function packed(record)
  if not record.estimate then return struct.pack(RECORD, 0xFE, 0, 0, 0, 0, 0, 0, 0) end
  return struct.pack(RECORD, record.tag, record.ends_at, record.ttl, record.estimate,
    record.charged_at, record.mark, record.fraction, record.settled)
end

local function write(record)
  local forgotten_at = record.ends_at + record.ttl
  if forgotten_at <= now then return end
  -- MGET reports a key of another type as absent, and NX leaves that alone.
  redis.call('SET', record.key, packed(record), 'EX', seconds_to_live(forgotten_at),
    record.exists and 'XX' or 'NX')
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

-- `as_of` is 0 unless the change was made in an outage. Such a one may bring a copy of the record.
-- A `cost` or `estimate` below 0 stands for none. `writes` is 2 if the copy may be a duplicate.
local function record_runner(action, writes, tag, high, low, ttl, has_rate, as_of, cost, open_until,
                             estimate, charged_at, mark, fraction)
  local function holder(record)
    return record.ends_at, has_rate == 1 and 1 or record.estimate, high, low
  end

  local function reserve(record, slots, at)
    record.ends_at, record.ttl, record.estimate, record.settled = now + ttl, ttl, cost, 0
    record.charged_at, record.mark, record.fraction = now, 0, 0
    if has_rate == 1 then record.mark, record.fraction = rates.mark_of(at - 4) end
    write(record)
    save_slots(slots, hold(slots, holder(record)))
  end

  local function remove(record, slots)
    if slots and record.estimate and release(slots, false, holder(record)) then
      save_slots(slots)
    end
    record.estimate = nil
    if record.exists then redis.call('DEL', record.key) end
  end

  -- These give the outcome: 0 if nothing changed, 2 if the reservation was still held, and else 1.
  local function renew(record, slots, is_open)
    local ends_at = as_of > 0 and math.max(record.ends_at, open_until)
      or now + (ttl > 0 and ttl or record.ttl)
    if not is_open or not (release(slots, true, holder(record)) or as_of > 0) then return 0 end
    -- The same member cannot leave and come in one step.
    if ends_at == record.ends_at then save_slots(slots) end
    record.ends_at, record.ttl = ends_at, ttl > 0 and ttl or record.ttl
    write(record)
    save_slots(slots, hold(slots, holder(record)))
    return 2
  end

  local function settle(record, slots, is_open, at)
    local excess = has_rate == 1 and cost >= 0 and cost - record.estimate or 0
    if excess > 0 and not rates.correct(at - 4, excess, record) then return 0 end
    local is_released = release(slots, false, holder(record))
    if is_released then save_slots(slots) end
    local was_held = is_released or (as_of > 0 and is_open)
    if excess < 0 and was_held then rates.correct(at - 4, excess, record) end
    record.ends_at, record.settled = now, 1
    write(record)
    return was_held and 2 or 1
  end

  local function amend(record, slots, at)
    if writes == 2 and record.estimate and record.charged_at ~= charged_at and estimate > 0 then
      local copy = { charged_at = charged_at, mark = mark, fraction = fraction }
      record.is_duplicate = rates.correct(at - 4, -estimate, copy)
    end
    if not record.estimate and estimate >= 0 then
      record.ends_at, record.ttl, record.estimate, record.settled = open_until, ttl, estimate, 0
      record.charged_at, record.mark, record.fraction = charged_at, mark, fraction
    end
    if not record.estimate or record.settled == 1 then return end
    local is_open = (as_of > 0 and as_of or now) < record.ends_at
    record.outcome = (action == RENEW and renew or settle)(record, slots, is_open, at)
  end

  return function(key, _, commit, report, at)
    if report then
      opened[key] = read(KEYS[key], tag)
      found[#found + 1] = opened[key]
    end
    local record = opened[key]
    if record.is_foreign or (action == TAKE and record.estimate) then return 0 end
    if not (commit and writes > 0) then return 1 end
    local slots = action ~= RESET and opened[groups[at - 2]]
    if action == TAKE then
      reserve(record, slots, at)
    elseif action == RENEW or action == SETTLE then
      amend(record, slots, at)
    elseif action == UNDO or action == RESET then
      remove(record, slots)
    end
    return 1
  end
end

local function summaries()
  for i, state in ipairs(found) do
    if state.outcome then
      found[i] = state.is_foreign and string.rep('\0', 53)
        or packed(state) .. string.char(state.outcome, state.is_duplicate and 1 or 0)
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
