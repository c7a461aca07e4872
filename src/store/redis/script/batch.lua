-- Carries out a batch of jobs in order, at one instant, each all or nothing. batch.cpp writes the
-- arguments and reads the reply.
--
-- Redis's time is what limits a fleet, so this only decides and stores. It returns a byte for each
-- job's verdict and the states that it found, and the sender works out the rest.
--
-- `modules` holds the files of modules/ as functions, and `KINDS` names one for each kind of state.

-- An anchor is a first key that only steers the call through a proxy.
if ARGV[3] then table.remove(KEYS, 1) end

local plan = ARGV[1]
local now, seconds_to_live, at = modules.clock(plan)
if not now then return { err = 'LATE nothing was run' } end
local value_key_count, term_count
value_key_count, term_count, at = struct.unpack('<HH', plan, at)

local value_runner, save_values, values_found, value_mark
if value_key_count > 0 then
  value_runner, save_values, values_found, value_mark =
    modules.batched_values(value_key_count, modules.values(seconds_to_live))
end
local log_taker, log_corrector, save_logs, log_mark, unreport_log, entry, search
if value_key_count < #KEYS then
  local open, summarise, take, save, expiry_of_new_entry
  open, summarise, take, save, expiry_of_new_entry, entry, search =
    modules.logs(now, seconds_to_live)
  log_taker, log_corrector, save_logs, log_mark, unreport_log =
    modules.batched_logs(open, summarise, take, save, expiry_of_new_entry)
end

-- A term is a charge's parameters, without its key. Most batches have only one or two.
local function read_term(number)
  return struct.unpack('<BBBHddddddddddd', plan, at + 93 * (number - 1))
end

-- A function (key, times, commit, report, position) that says how many of `times` identical charges
-- fit.
local function runner_of(kind, action, writes, tag, ttl_slack, count, period, step, ceiling, cost,
                         a, b, c, d, e)
  local module, term = KINDS[kind], nil
  if action > 1 then
    action = select(action - 1, 'refund', 'reset', 'undo', 'write_back')
    term = {
      count = count, period = period, step = step, ceiling = ceiling, cost = cost,
      extras = { a, b, c },
    }
  end
  if module ~= 'logs' then
    local change, helper = modules[module](now, modules.mul_div)
    if action == 'reset' then
      change = function() return 0, 0, 0 end
    elseif term then
      change = modules[module .. '_corrections'](now, modules.mul_div, helper)[action](term)
    end
    return value_runner(change, writes == 1, tag, ttl_slack, count, period, step, ceiling, cost,
      a, b, c, d, e)
  elseif term then
    local corrections = modules.logs_corrections(now, seconds_to_live, entry, search)
    return log_corrector(corrections[action], writes == 1, struct.pack('<H', tag), term)
  end
  return log_taker(writes == 1, struct.pack('<H', tag), count, period, step, ceiling, cost)
end

local groups, runners = cmsgpack.unpack(ARGV[2]), {}
local reservation_runner, reservations_found
for i = 1, term_count do
  local module = KINDS[plan:byte(at + 93 * (i - 1))]
  if not module then return { err = 'ERR unknown kind of state' } end
  if module == 'reservations' and not reservation_runner then
    local rates = modules.reserved_rates(groups, KINDS, read_term, runner_of, value_mark, log_mark,
      unreport_log, modules.mul_div)
    reservation_runner, reservations_found =
      modules.reservations(now, seconds_to_live, value_key_count + 1, groups, rates,
        modules.slots(now, seconds_to_live))
  end
  runners[i] = (module == 'reservations' and reservation_runner or runner_of)(read_term(i))
end

-- Each group of jobs starts with a number. Above 0, it is one job of that many charges, and a term
-- and a key follow for each. For 0, a term, two keys and a count follow: that many jobs for every
-- key from the one to the other.
local verdicts, job = {}, 0
local first = 1
while groups[first] do
  local last = first + 2 * groups[first]
  if last == first then
    local run, times = runners[groups[first + 1]], groups[first + 4]
    for key = groups[first + 2], groups[first + 3] do
      local fitted = run(key, times, true, true)
      for i = 1, times do verdicts[job + i] = i <= fitted and '\1' or '\0' end
      job = job + times
    end
    first = first + 5
  else
    local fits = true
    for i = first + 2, last, 2 do
      fits = runners[groups[i - 1]](groups[i], 1, false, true) == 1 and fits
    end
    for i = first + 2, fits and last or 0, 2 do
      runners[groups[i - 1]](groups[i], 1, true, false, i)
    end
    first, job = last + 1, job + 1
    verdicts[job] = fits and '\1' or '\0'
  end
end

if save_values then save_values() end
return struct.pack('<c4d', 'ran:', now) .. table.concat(verdicts) .. (values_found or '')
  .. (save_logs and save_logs() or '') .. (reservations_found and reservations_found() or '')
