-- A flame's front in a stirred box: a fluid, and a reaction that is written in C.
local neap = require "neap"
local react = require "react"

return neap.scene {
  params = { rate = 8, frames = 60 },
  world = function(p)
    local fluid = neap.fluid {
      size = { 1, 1 },
      cells = { 96, 96 },
      dt = 0.02,
      vorticity = function(x, y)
        return 20 * math.sin(2 * math.pi * x) * math.sin(math.pi * y)
      end,
      sources = { { shape = neap.shape.sphere { center = { 0.45, 0.2 }, radius = 0.03 } } },
    }
    local world = { dt = fluid.dt }

    function world:initial()
      return fluid:initial()
    end

    function world:step(state)
      state = fluid:step(state)
      return state:with { density = react(neap.grid.diffuse(state.density, 2e-4, self.dt), p.rate, self.dt) }
    end

    return world
  end,
}
