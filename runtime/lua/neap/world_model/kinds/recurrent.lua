-- model=recurrent: an autoencoder whose code is stepped by a gated recurrent unit. Its memory holds what one code does
-- not show, and its code is kept within the range that training saw, so a rollout cannot blow up.

local integrator = require "neap.world_model.integrator"
local nn = require "neap.nn"
local optim = require "neap.optim"
local tensor = require "neap.native.tensor"

local READ, RECALL, REMEMBER, WRITE = 1, 2, 3, 4

return integrator.kind {
  defaults = { window = 60, hidden = 64, integrator_steps = 1200, curriculum = 0.5 },
  optimizer = optim.soap,
  remembers = true,
  is_bounded = true,

  build = function(inputs, outputs, architecture)
    local width = architecture.hidden
    -- The block only holds the layers: `apply` wires them.
    return nn.sequential {
      [READ] = nn.sequential { nn.linear(inputs, width), nn.silu() },
      [RECALL] = nn.sequential { nn.linear(width, width), nn.tanh() },
      [REMEMBER] = nn.gru(width, width),
      [WRITE] = nn.sequential { nn.linear(2 * width, width), nn.silu(), nn.linear(width, outputs, { gain = 0.1 }) },
    }
  end,

  apply = function(network, input, memory)
    local features = network[READ](input)
    memory = network[REMEMBER](tensor.concatenate({ features, memory or network[RECALL](features) }, 2))
    return network[WRITE](tensor.concatenate({ features, memory }, 2)), memory
  end,
}
