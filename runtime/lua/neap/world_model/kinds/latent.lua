-- model=latent: an autoencoder whose code is stepped by three linear layers, with batch norm and dropout between them.

local integrator = require "neap.world_model.integrator"
local nn = require "neap.nn"

-- Batch norm sees each step of a window as a batch, and so takes out the drift that the batch's members share: the
-- network would never learn it. So its statistics are gathered over this fraction of the steps, and then held.
local GATHERING = 0.05

return integrator.kind {
  defaults = { window = 30, hidden = 256, integrator_steps = 1200 },
  OPTIONS = { dropout = { "fraction", default = 0.02, help = "the integrator's" } },

  build = function(inputs, outputs, architecture)
    local function hidden(from, to)
      local linear = nn.linear(from, to, { bias = false })
      return nn.sequential { linear, nn.batch_norm(to), nn.silu(), nn.dropout(architecture.dropout) }
    end
    local first, second = architecture.hidden, math.ceil(architecture.hidden / 2)
    return nn.sequential { hidden(inputs, first), hidden(first, second), nn.linear(second, outputs, { gain = 0.1 }) }
  end,

  apply = function(network, input)
    return network(input)
  end,

  prepare = function(network, done)
    if done > GATHERING then
      network[1][2]:eval()
      network[2][2]:eval()
    end
  end,
}
