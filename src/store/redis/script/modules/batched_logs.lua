-- The logs of a batch. What its jobs take from one log is written once, unless a denial or a
-- correction needs to see it first.

local open, summarise, take, save, expiry_of_new_entry = ...
-- By key; false for a key that holds something else.
local opened, summaries = {}, {}

local function reopen(key, marker)
  local log = opened[key]
  if log then save(log) end
  log = open(KEYS[key], marker)
  opened[key] = log
  return log
end

local function taker(writes, marker, count, period, step, ceiling, cost)
  local expiry = expiry_of_new_entry(period, step)
  return function(key, times, commit, report)
    local log, fitted = opened[key], 0
    for _ = 1, times do
      if log == nil or (log and log.added > 0
        and (log.used + cost > ceiling or expiry > log.empty_at)) then
        log = reopen(key, marker)
      end
      local excess = log and log.used + cost - ceiling
      local summary, is_ours = nil, true
      if report then summary, is_ours = summarise(log, excess) end
      summaries[#summaries + 1] = summary
      if is_ours and excess <= 0 then
        fitted = fitted + 1
        if commit and writes then take(log, cost, count, expiry) end
      end
    end
    return fitted
  end
end

local function corrector(correct, writes, marker, term)
  return function(key, times, commit, report)
    local fitted = 0
    for _ = 1, times do
      local log = opened[key]
      if log == nil or (log and log.added > 0) then log = reopen(key, marker) end
      local summary, is_ours = summarise(log, log and log.used - term.cost)
      if report then summaries[#summaries + 1] = summary end
      if is_ours then fitted = fitted + 1 end
      if is_ours and commit and writes then
        correct(log, term, expiry_of_new_entry(term.period, term.step))
        opened[key] = nil
      end
    end
    return fitted
  end
end

local function save_all()
  for _, log in pairs(opened) do
    if log and log.added > 0 then save(log) end
  end
  return table.concat(summaries)
end

local function mark_of(key) return opened[key].empty_at end
local function unreport() summaries[#summaries] = nil end

return taker, corrector, save_all, mark_of, unreport
