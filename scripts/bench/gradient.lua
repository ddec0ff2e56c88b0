-- The problem of the experiment smoke_control, timed forwards and with its gradient. peers/phiflow_control.py has the
-- same one.
local host = require "neap.native.host"
local neap = require "neap"

local gradient = {}

---The quickest of some runs.
---@param fn function
---@return number seconds
local function best(fn)
  local least = math.huge
  for _ = 1, 7 do
    local started = host.clock()
    fn()
    least = math.min(least, host.clock() - started)
  end
  return least
end

---Prints the seconds forwards and with the gradient, the loss, and the gradient's slope along the forces.
---@param cells integer
---@param steps integer
function gradient.smoke(cells, steps)
  local world = neap.fluid {
    size = { 1, 1 },
    cells = { cells, cells },
    dt = 2 / steps,
    cfl = math.huge,
    actions = 2 * cells * cells,
    force = function(_, action)
      return action:reshape { cells, cells, 2 }
    end,
    density = function(x, y)
      return math.exp(-((x - 0.5) ^ 2 + (y - 0.4) ^ 2) / 0.03)
    end,
  }
  local first = world:initial()
  local key = neap.grid.field(first.density, function(x, y)
    return math.exp(-((x - 0.4) ^ 2 + (y - 0.6) ^ 2) / 0.03)
  end)
  local push = neap.grid.field(first.velocity, function(x, y)
    return 0.1 * math.sin(7 * y), 0.3 * math.exp(-(x - 0.5) ^ 2 / 0.05)
  end)
  local forces = push:tensor():reshape({ 1, -1 }):expand { steps / 4, world.actions }
  local function loss(given)
    local state = first
    for step = 0, steps - 1 do
      state = world:step(state, given:select(1, math.floor(step / 4) + 1))
    end
    return neap.nn.mse(state.density:tensor(), key:tensor())
  end
  local value, slopes = neap.grad(loss, forces)
  print(
    best(function()
      loss(forces)
    end),
    best(function()
      neap.grad(loss, forces)
    end),
    value:item(),
    (slopes * forces):sum():item()
  )
end

---Prints how many forward runs a gradient costs, for a free disc by each method.
function gradient.methods()
  for _, method in ipairs { "velocity", "vorticity", "flow_map", "finite_volume" } do
    local disc = { shape = neap.shape.sphere { center = { 0.3, 0.5 }, radius = 0.1 }, relative_density = 2 }
    local world = neap.fluid {
      size = { 1, 1 },
      cells = { 128, 128 },
      dt = 0.005,
      viscosity = 1e-3,
      method = method,
      solids = { disc = disc },
    }
    local function distance(velocity)
      local state = world:initial { bodies = { disc = { velocity = velocity } } }
      for _ = 1, 20 do
        state = world:step(state)
      end
      return state.bodies.disc.position:sum()
    end
    local throw = neap.tensor { 0.5, 0.1 }
    local forwards, both =
      best(function()
        distance(throw)
      end), best(function()
        neap.grad(distance, throw)
      end)
    print(
      ("a free disc at 128², %-13s %6.1f ms forwards, and %.1f times that with the gradient"):format(
        method,
        1e3 * forwards,
        both / forwards
      )
    )
  end
end

return gradient
