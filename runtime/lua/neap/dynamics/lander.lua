-- A lunar lander on four thrusters, with no ground. modules/dynamics/lander.h has the equations.

local random = require "neap.native.random"
local rotation = require "neap.dynamics.rotation"
local system = require "neap.dynamics.system"
local tensor = require "neap.native.tensor"

local RANGES = {
  position = { { -20, 0, -20 }, { 20, 40, 20 } },
  orientation = { { 0, -0.15, 0, -0.15 }, { 0, 0.15, 0, 0.15 } },
  velocity = { -4, 4 },
  angular_velocity = { -0.3, 0.3 },
}

-- Its centre, its top, and its feet, in arms.
local POINTS = { { 0, 0, 0 }, { 0, 1.2, 0 }, { 1, -1, 0 }, { 0, -1, 1 }, { -1, -1, 0 }, { 0, -1, -1 } }

-- What a pilot adds to each thruster: for the sky's direction in the lander's frame, and for its spin.
local RIGHTING = { { -0.5, 0, 0.5, 0 }, { 0, 0, 0, 0 }, { 0, -0.5, 0, 0.5 } }
local CALMING = { { 0, 0.5, 0, -0.5 }, { -0.5, 0.5, -0.5, 0.5 }, { -0.5, 0, 0.5, 0 } }

local function steer(vectors, actions)
  local sky = rotation.apply(vectors:slice(2, 4, 7) * tensor.tensor { 1, -1, -1, -1 }, tensor.tensor { 0, 1, 0 })
  local thrust = sky:matmul(tensor.tensor(RIGHTING)) + vectors:slice(2, 11, 13):matmul(tensor.tensor(CALMING))
  return actions + tensor.concatenate({ thrust, tensor.zeros { #actions, actions:size(2) - 4 } }, 2)
end

---@type neap.NativeModel
return {
  name = "lander",
  dt = 2e-3,
  entries = {
    { name = "position", shape = { 3 } },
    { name = "orientation", shape = { 4 } },
    { name = "velocity", shape = { 3 } },
    { name = "angular_velocity", shape = { 3 } },
  },
  parameters = {
    { "mass", 1000, "positive" },
    { "inertia", { 1100, 1400, 1000 }, "positive" },
    { "thrust", 850, "number" },
    { "arm", 1, "positive" },
    { "cant", 0.15, "number" },
    { "gravity", 1.62, "number" },
  },
  controls = { { 0, 1 }, { 0, 1 }, { 0, 1 }, { 0, 1 } },
  force = { 300, 300, 300 },

  describe = function(o, layout)
    local rest = tensor.tensor { 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0 }
    local draw = system.uniform(layout:bounds("lander", RANGES, rest))
    return {
      rest = rest,
      sample = function(count)
        local vectors, half = draw(count), random.rand { count } * math.pi
        local turn = vectors:slice(2, 4, 7) + tensor.stack({ half:cos(), half * 0, half:sin(), half * 0 }, 2)
        turn = turn / (turn * turn):sum(2):sqrt():unsqueeze(2)
        return tensor.concatenate({ vectors:slice(2, 1, 3), turn, vectors:slice(2, 8, 13) }, 2)
      end,
      steer = o.active and steer or nil,
      points = function(vectors)
        vectors = vectors:unsqueeze(2)
        return vectors:slice(3, 1, 3) + rotation.apply(vectors:slice(3, 4, 7), tensor.tensor(POINTS) * o.arm)
      end,
      lines = { { 1, 2 }, { 1, 3 }, { 1, 4 }, { 1, 5 }, { 1, 6 }, { 2, 3 }, { 2, 4 }, { 2, 5 }, { 2, 6 } },
      emulation = {
        frame = { points = { "position" }, vectors = { "velocity" }, heading = "orientation" },
        hidden = { 16 },
        steps = 6000,
        window = 32,
        batch = 1024,
      },
    }
  end,
}
