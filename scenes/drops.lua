-- One to three pairs of drops are fired at each other, without gravity. Splash models learn from this scene.
local neap = require "neap"

local function direction(dim)
  local vector = neap.randn { dim }
  return vector / (vector * vector):sum():sqrt()
end

return neap.scene {
  params = {
    cells = neap.param { 80, type = "integer", min = 16, help = "along each side" },
    length = neap.param { 0.2, min = 1e-4, help = "of each side, in metres" },
    dim = neap.param { 3, type = "integer", min = 2, max = 3 },
    speed = neap.param { 2, min = 0.01, help = "the drops have from a third of this to all of it, in m/s" },
    frames = 20,
  },
  world = function(p)
    local fill, size, cells = {}, {}, {}
    for axis = 1, p.dim do
      size[axis], cells[axis] = p.length, p.cells
    end
    for pair = 1, math.random(3) do
      local way = direction(p.dim)
      for side = 0, 1 do
        local from, radius = way * (0.4 * side - 0.2), 0.05 + 0.05 * math.random()
        local aim = (direction(p.dim) * 0.04 - from) * 5
        fill[2 * pair - side] = {
          shape = neap.shape.sphere { center = (from + 0.5) * p.length, radius = radius * p.length },
          velocity = aim * p.speed * (1 + 2 * math.random()) / 3,
        }
      end
    end
    return neap.liquid {
      size = size,
      cells = cells,
      dt = 4 * p.length / p.cells / p.speed,
      gravity = neap.zeros { p.dim },
      fill = fill,
    }
  end,
}
