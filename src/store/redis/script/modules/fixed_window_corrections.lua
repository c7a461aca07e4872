-- With fixed_window.lua, the twin of algorithms/fixed_window.hpp.

local now = ...

local window = {}

function window.refund(term)
  return function(ends_at, count)
    if now >= ends_at or term.cost >= count then return 0, 0, 0 end
    return ends_at, count - term.cost, 0
  end
end

function window.undo(term)
  local refund, mark = window.refund(term), term.extras[2]
  return function(ends_at, count)
    if ends_at == mark then return refund(ends_at, count) end
    return ends_at, count, 0
  end
end

function window.write_back(term)
  local mark = term.extras[2]
  return function(ends_at, count)
    if mark <= now then return ends_at, count, 0 end
    if now >= ends_at then
      ends_at, count = math.min(mark, now + 2 * term.period), 0
    end
    return ends_at, math.min(count + term.cost, term.ceiling), 0
  end
end

return window
