-- Two pairs of vortices pass through each other, part at the far side, and return along the walls.
local neap = require "neap"

return neap.scene {
  params = {
    cells = neap.param { { 256, 256 }, length = 2 },
    frames = 400,
    method = "flow_map",
    variation = neap.param {
      1,
      min = 0,
      max = 2,
      help = "how far the seed moves the vortices and changes their strength",
    },
  },
  world = function(p)
    local function vary(by)
      return p.variation * by * (2 * math.random() - 1)
    end
    local x0, inner, outer, peak = 0.25 + vary(0.05), 0.12 + vary(0.005), 0.24 + vary(0.01), 25 + vary(2)
    local function vortex(x, y)
      return peak * math.exp(-(x ^ 2 + y ^ 2) / 0.02 ^ 2)
    end
    return neap.fluid {
      size = { p.cells[1] / p.cells[2], 1 },
      cells = p.cells,
      dt = 0.5,
      method = p.method,
      vorticity = function(x, y)
        x, y = x - x0, y - 0.5
        return vortex(x, y - inner) + vortex(x, y - outer) - vortex(x, y + inner) - vortex(x, y + outer)
      end,
    }
  end,
}
