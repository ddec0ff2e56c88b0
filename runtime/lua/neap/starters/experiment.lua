-- Fits a small network to a sine wave.
local neap = require "neap"

local nn = neap.nn

local function examples(count)
  local x = neap.rand { count, 1 } * 6 - 3
  return x, (2 * x):sin()
end

return neap.experiment {
  -- Each can be given on the command line, as in lr=0.003 hidden=64. Every experiment has `seed` too.
  params = { steps = 2000, hidden = 32, lr = neap.param { 0.01, min = 1e-9, help = "the first learning rate" } },

  run = function(p, run)
    local net = nn.sequential {
      nn.linear(1, p.hidden),
      nn.tanh(),
      nn.linear(p.hidden, p.hidden),
      nn.tanh(),
      nn.linear(p.hidden, 1),
    }
    local opt = neap.optim.adam(net:parameters(), { lr = neap.optim.cosine { lr = p.lr, steps = p.steps } })

    -- This loop shows progress, and saves `net` and `opt` as it goes, for --resume.
    for step in run:steps(p.steps, { net = net, opt = opt }) do
      local x, y = examples(64)
      local loss = opt:step(function()
        return nn.mse(net(x), y)
      end)
      run:log { step = step, loss = loss }
    end

    neap.save(run:path "net.h5", { net = net })
    local x, y = examples(1000)
    return { error = nn.mse(net(x), y):sqrt():item() } -- result.json
  end,
}
