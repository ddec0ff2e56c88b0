-- Two vortex rings take turns to pass through each other.
local neap = require "neap"

return neap.scene {
  params = { cells = neap.param { { 128, 64, 64 }, length = 3 }, frames = 100, method = "flow_map" },
  world = function(p)
    local dx = 1 / p.cells[2] -- the box is a metre high
    local core, radius, gap = math.max(0.013, 1.7 * dx), 0.2 + 0.02 * math.random(), 0.12 + 0.02 * math.random()
    local function ring(x, r)
      return 0.02 / (math.pi * core ^ 2) * math.exp(-(x ^ 2 + (r - radius) ^ 2) / core ^ 2)
    end
    return neap.fluid {
      size = { p.cells[1] * dx, 1, p.cells[3] * dx },
      cells = p.cells,
      dt = 0.3,
      method = p.method,
      vorticity = function(x, y, z)
        y, z = y - 0.5, z - p.cells[3] * dx / 2
        local r = math.sqrt(y ^ 2 + z ^ 2)
        local strength = (ring(x - 0.23, r) + ring(x - 0.23 - gap, r)) / math.max(r, dx)
        return 0, -z * strength, y * strength
      end,
    }
  end,
}
