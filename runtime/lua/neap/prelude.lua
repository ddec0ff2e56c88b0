-- Runs before any script. Makes `pairs` honour `__pairs`, as Lua does from 5.2, so that states can be walked.

local plain_pairs, getmetatable = pairs, debug.getmetatable

rawset(_G, "pairs", function(value)
  local meta = getmetatable(value)
  if meta and meta.__pairs then
    return meta.__pairs(value)
  elseif type(value) ~= "table" then
    error(("bad argument #1 to 'pairs' (table expected, got %s)"):format(type(value)), 2)
  end
  return plain_pairs(value)
end)
