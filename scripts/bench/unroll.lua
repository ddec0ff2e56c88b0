-- Neap's side of unroll.bench: prints the median milliseconds of an Adam step.

local host = require "neap.native.host"
local neap = require "neap"

local STEPS, REPEATS = 100, 2000

local network = neap.nn.sequential { neap.nn.linear(17, 50), neap.nn.tanh(), neap.nn.linear(50, 16) }
local roll, optimizer =
  neap.nn.unrolled(network, { scale = 0.01 }), neap.optim.adam(network:parameters(), { lr = 1e-4 })
local start, actions, times = neap.randn { 1, 16 }, neap.randn({ 1, 1, 1 }):expand { STEPS, 1, 1 }, {}
for i = 1, REPEATS do
  local started = host.clock()
  optimizer:step(function()
    local last = roll(start, actions):select(1, STEPS)
    return (last * last):mean()
  end)
  times[i] = host.clock() - started
end
table.sort(times)
print(1e3 * times[REPEATS / 2])
