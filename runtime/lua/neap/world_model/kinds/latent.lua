-- model=latent: an autoencoder whose code is stepped by three linear layers, with batch norm and dropout between them.

local integrator = require "neap.world_model.integrator"
local layer = require "neap.nn.layer"
local nn = require "neap.nn"
local tensor = require "neap.native.tensor"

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

  -- Once its statistics are held, a batch norm is only a scale and a shift of the linear layer before it.
  fuse = function(network, steps, batch)
    local weights, units = {}, 0
    for i = 1, 2 do
      local definition = assert(layer.definition(network[i][2]))
      local norm = assert(definition.tensors)
      if definition.training then
        return nil
      end
      local scale = norm.weight / (norm.variance + definition.arguments[2]):sqrt()
      weights[2 * i - 1], weights[2 * i], units =
        network[i][1].weight * scale, norm.bias - norm.mean * scale, units + #scale
    end
    weights[5], weights[6] = network[3].weight, network[3].bias
    return weights, network[1][4](tensor.ones { steps, batch, units })
  end,

  prepare = function(network, done)
    if done > GATHERING then
      network[1][2]:eval()
      network[2][2]:eval()
    end
  end,
}
