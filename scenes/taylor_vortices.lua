-- Two shielded vortices circle each other, and then part. A solver that smears them makes them merge.
local neap = require "neap"

return neap.scene {
  params = { cells = neap.param { { 256, 256 }, length = 2 }, frames = 300, method = "flow_map", spacing = 0.81 },
  world = function(p)
    local size = { 2 * math.pi * p.cells[1] / p.cells[2], 2 * math.pi }
    local angle, speed = math.pi * (math.random() - 0.5) / 2, 0.95 + 0.1 * math.random()
    local dx, dy = p.spacing / 2 * math.cos(angle), p.spacing / 2 * math.sin(angle)
    local function vortex(x, y)
      local square = (x ^ 2 + y ^ 2) / 0.3 ^ 2
      return speed / 0.3 * (2 - square) * math.exp((1 - square) / 2)
    end
    return neap.fluid {
      size = size,
      cells = p.cells,
      dt = 0.025,
      method = p.method,
      vorticity = function(x, y)
        x, y = x - size[1] / 2, y - size[2] / 2
        return vortex(x - dx, y - dy) + vortex(x + dx, y + dy)
      end,
    }
  end,
}
