-- Three rods that hang from a pivot. modules/dynamics/pendulum.h has the equations.

local system = require "neap.dynamics.system"
local tensor = require "neap.native.tensor"

-- Row i gives each point the rods down to it. The first point is the pivot.
local ABOVE = { { 0, 1, 1, 1 }, { 0, 0, 1, 1 }, { 0, 0, 0, 1 } }

---@type neap.NativeModel
return {
  name = "pendulum",
  dt = 1e-3,
  entries = { { name = "angles", shape = { 3 } }, { name = "rates", shape = { 3 } } },
  parameters = {
    { "lengths", { 1, 1, 1 }, "positive" },
    { "masses", { 1, 1, 1 }, "positive" },
    { "torques", { 15, 6, 1.5 }, "number" },
    { "gravity", 9.81, "number" },
    { "damping", 0, "nonnegative" },
  },
  controls = { { -1, 1 }, { -1, 1 }, { -1, 1 } },
  force = { 2, 2 },

  describe = function(o, layout)
    local rest, reach = tensor.zeros { 6 }, tensor.tensor(ABOVE) * tensor.tensor(o.lengths):unsqueeze(2)
    local ranges = { angles = { -0.8, 0.8 }, rates = { -1, 1 } }
    return {
      rest = rest,
      sample = system.uniform(layout:bounds("pendulum", ranges, rest)),
      points = function(vectors)
        local angles = vectors:slice(2, 1, 3)
        return tensor.stack({ angles:sin():matmul(reach), angles:cos():matmul(reach) * -1 }, 3)
      end,
      lines = { { 1, 2 }, { 2, 3 }, { 3, 4 } },
      is_chaotic = true,
      emulation = { samples = 300000, steps = 8000, batch = 1024, window = 50 },
    }
  end,
}
