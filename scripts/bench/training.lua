-- Neap's side of training.bench.

local host = require "neap.native.host"

---Prints the median milliseconds of an Adam step, after five to warm up.
---@param shape string that of a batch, without its channels: "8x64x48"
---@param filters integer
---@param steps integer
---@param precision neap.Precision
return function(shape, filters, steps, precision)
  local take_step, times = dofile "scripts/bench/autoencoder.lua"(shape, filters, precision), {}
  for step = -4, steps do
    local start = host.clock()
    take_step()
    times[math.max(step, 1)] = host.clock() - start
  end
  table.sort(times)
  print(1e3 * times[math.floor(steps / 2) + 1])
end
