-- A dolphin of masses and springs, in water. modules/dynamics/dolphin.h has the equations.

local random = require "neap.native.random"
local rotation = require "neap.dynamics.rotation"
local tensor = require "neap.native.tensor"

local RINGS, CORNERS, MASSES = 5, 4, 20

-- Its fastest start, in m/s.
local SPEED = 1.2

-- The share of the random actions that is added to a gait.
local STEERING = 0.3

local function rest_positions(o)
  local positions = {}
  for ring, x in ipairs(o.rings) do
    local y, z = o.heights[ring], o.widths[ring]
    for _, corner in ipairs { { x, y, 0 }, { x, 0, z }, { x, -y, 0 }, { x, 0, -z } } do
      positions[#positions + 1] = corner
    end
  end
  return tensor.tensor(positions)
end

local function outline()
  local lines = {}
  for mass = 1, MASSES do
    lines[#lines + 1] = { mass, mass % CORNERS == 0 and mass - CORNERS + 1 or mass + 1 }
    lines[#lines + 1] = mass + CORNERS <= MASSES and { mass, mass + CORNERS } or nil
  end
  return lines
end

---A wave that runs down the body, of each dolphin's own period and strength. The random actions steer it.
---@param dt number
---@return neap.Steering
local function swimming(dt)
  return function(_, actions, gait)
    local count = #actions
    local function between(low, high)
      return random.rand { count, 1 } * (high - low) + low
    end
    gait.phases = gait.phases or between(0, 2 * math.pi) - between(0.7, 1.7) * tensor.tensor { 0, 0, 1, 1, 2, 2 }
    gait.strength = gait.strength or between(0.1, 1):sqrt() * tensor.tensor { 1, 0, 1, 0, 1, 0 }
    gait.frequency = gait.frequency or between(0.8, 2) * (2 * math.pi)
    gait.phases = gait.phases + gait.frequency * dt
    local muscles = gait.phases:sin() * gait.strength + actions:slice(2, 1, 6) * STEERING
    return tensor.concatenate({ muscles, actions:slice(2, 7, actions:size(2)) }, 2)
  end
end

---The front of the body and its back, which share the middle ring. Each feels every muscle.
local function halves()
  local parts, middle = {}, (RINGS - 1) / 2 * CORNERS
  for i, rows in ipairs { { 1, middle + CORNERS }, { middle + 1, MASSES } } do
    parts[i] = { states = { { "position", unpack(rows) }, { "velocity", unpack(rows) } } }
  end
  return parts
end

---@type neap.NativeModel
return {
  name = "dolphin",
  dt = 2e-3,
  entries = { { name = "position", shape = { MASSES, 3 } }, { name = "velocity", shape = { MASSES, 3 } } },
  parameters = {
    { "rings", { 1, 0.55, 0, -0.6, -1.1 }, "number" },
    { "heights", { 0.12, 0.2, 0.2, 0.18, 0.2 }, "positive" },
    { "widths", { 0.1, 0.17, 0.2, 0.18, 0.35 }, "positive" },
    { "mass", 100, "positive" },
    { "stiffness", 20000, "positive" },
    { "damping", 200, "nonnegative" },
    { "contraction", 0.17, "number" },
    { "drag", 1500, "nonnegative" },
    { "friction", 0.1, "nonnegative" },
    { "righting", 4, "number" },
  },
  controls = { { -1, 1 }, { -1, 1 }, { -1, 1 }, { -1, 1 }, { -1, 1 }, { -1, 1 } },
  force = { 20, 20, 20 },

  describe = function(o)
    local shape = rest_positions(o)
    return {
      rest = tensor.concatenate { shape:reshape { -1 }, tensor.zeros { 3 * MASSES } },
      sample = function(count)
        local half = random.rand { count, 1 } * math.pi
        local turn = tensor.stack({ half:cos(), half * 0, half:sin(), half * 0 }, 3)
        local positions = rotation.apply(turn, shape) + random.randn { count, 1, 3 }
        local velocity = rotation.apply(turn, random.rand { count, 1, 1 } ^ 2 * tensor.tensor { SPEED, 0, 0 })
        return tensor.concatenate({ positions, velocity:expand(positions:shape()) }, 2):reshape { count, -1 }
      end,
      points = function(vectors)
        return vectors:slice(2, 1, 3 * MASSES):reshape { -1, MASSES, 3 }
      end,
      steer = o.active and swimming(o.dt) or nil,
      lines = outline(),
      parts = halves(),
      emulation = {
        frame = {
          points = { "position" },
          vectors = { "velocity" },
          heading = { from = { "position", 2 * CORNERS + 1 }, to = { "position", 1 } },
        },
        modes = 32,
        hidden = { 64, 64 },
        samples = 200000,
        steps = 6000,
        batch = 256,
        window = 8,
        lr = 3e-3,
      },
    }
  end,
}
