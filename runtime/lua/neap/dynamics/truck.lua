-- A truck and its trailer, seen from above. modules/dynamics/truck.h has the equations.

local system = require "neap.dynamics.system"
local tensor = require "neap.native.tensor"

local RANGES = {
  position = { -20, 20 },
  heading = { -math.pi, math.pi },
  hitch = { -1, 1 },
  speed = { -2.5, 2.5 },
  steering = { -0.7, 0.7 },
}

-- A driver whose trailer has folded further than this pulls forwards.
local FOLDED = 0.5

local function direction(angles)
  return tensor.stack({ angles:cos(), angles:sin() }, 2)
end

local function steer(vectors, actions)
  local excess = (vectors:slice(2, 4, 4):abs() - FOLDED):relu()
  return tensor.concatenate({ actions:slice(2, 1, 1) + excess * 3, actions:slice(2, 2, actions:size(2)) }, 2)
end

---@type neap.NativeModel
return {
  name = "truck",
  dt = 4e-3,
  entries = {
    { name = "position", shape = { 2 } },
    { name = "heading", shape = {} },
    { name = "hitch", shape = {} },
    { name = "speed", shape = {} },
    { name = "steering", shape = {} },
  },
  parameters = {
    { "wheelbase", 3.5, "positive" },
    { "trailer", 7, "positive" },
    { "mass", 8000, "positive" },
    { "engine", 10000, "number" },
    { "resistance", 4000, "nonnegative" },
    { "lock", 0.7, "number" },
    { "lag", 0.4, "positive" },
  },
  controls = { { -1, 1 }, { -1, 1 } },
  force = { 2000, 2000 },

  describe = function(o, layout)
    local rest = tensor.zeros { 6 }
    return {
      rest = rest,
      sample = system.uniform(layout:bounds("truck", RANGES, rest)),
      steer = o.active and steer or nil,
      points = function(vectors)
        local hitch, heading = vectors:slice(2, 1, 2), vectors:select(2, 3)
        local axle = hitch - direction(heading + vectors:select(2, 4)) * o.trailer
        return tensor.stack({ hitch + direction(heading) * o.wheelbase, hitch, axle }, 2)
      end,
      lines = { { 1, 2 }, { 2, 3 } },
      emulation = { frame = { points = { "position" }, heading = "heading" }, hidden = { 32 }, window = 8, lr = 1e-2 },
    }
  end,
}
