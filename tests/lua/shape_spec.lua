local neap = require "neap"
local support = require "support"

-- The smoke that one step of a still fluid gets from a source.
local function emitted(shape, cells, density, action)
  local size = cells[3] and { 1, 1, 1 } or { 1, 1 }
  local world =
    neap.fluid { size = size, cells = cells, dt = 1, actions = 1, sources = { { shape = shape, density = density } } }
  return world:step(world:initial(), action).density:tensor()
end

describe("a shape", function()
  it("covers its own area or volume", function()
    local disc = neap.shape.sphere { center = { 0.47, 0.51 }, radius = 0.3 }
    local ball = neap.shape.sphere { center = { 0.47, 0.51, 0.6 }, radius = 0.3 }
    assert.near(1, emitted(disc, { 600, 600 }):mean():item() / (math.pi * 0.3 ^ 2), 1e-4)
    assert.near(1, emitted(ball, { 40, 40, 40 }):mean():item() / (4 / 3 * math.pi * 0.3 ^ 3), 3e-3)
  end)

  it("covers a share of the cells that a box cuts, and nothing outside the grid", function()
    local box = neap.shape.box { min = { -5, 0.25 }, max = { 0.625, 0.5 } }
    local none = { 0, 0, 0, 0 }
    support.close(emitted(box, { 4, 4 }, -2), { none, { -2, -2, -1, 0 }, none, none })
    support.close(emitted(box:translate { 1e30, 0 }, { 4, 4 }), neap.zeros { 4, 4 }, 0)
  end)

  it("is the same however its place is given", function()
    local function at(center, radius)
      return neap.shape.sphere { center = center, radius = radius or 0.2 }
    end
    local function place(t, action)
      return { action[1] + t, 0.5 }
    end
    local expected = emitted(at { 0.25, 0.5 }, { 9, 9 })
    for _, shape in ipairs {
      at(neap.tensor { 0.25, 0.5 }, neap.tensor(0.2)),
      at { neap.tensor(0.25), 0.5 },
      at(place),
      at({ 0, 0 }):translate(place),
      at({ 1, 0 }):translate { -0.75, 0.5 },
      function(t, action)
        return at(place(t, action))
      end,
    } do
      support.close(emitted(shape, { 9, 9 }, 1, { 0.25 }), expected, 0)
    end
  end)

  it("refuses what is no shape", function()
    local sphere, box = neap.shape.sphere, neap.shape.box
    support.raises("unknown option 'centre' (did you mean 'center'?)", sphere, { centre = { 0, 0 }, radius = 1 })
    support.raises("'radius' cannot be negative", sphere, { center = { 0, 0 }, radius = -1 })
    support.raises("'center' must have 2 or 3 numbers", sphere, { center = { 0 }, radius = 1 })
    support.raises("'center' holds NaN", sphere, { center = { 0, 0 / 0 }, radius = 1 })
    support.raises("'max' cannot be below its 'min'", box, { min = { 0, 1 }, max = { 1, 0 } })
    support.raises("'max' must be a list or tensor of 2 numbers", box, { min = { 0, 0 }, max = { 1, 1, 1 } })
    local disc = sphere { center = { 0, 0 }, radius = 1 }
    support.raises("must be a list or tensor of 2 numbers", disc.translate, disc, { 1, 2, 3 })
    support.raises("the shape has 2 axes, but the fluid has 3", emitted, disc, { 2, 2, 2 })
  end)
end)

describe("neap.noise", function()
  it("is smooth, centred, within its range, and set by its seed", function()
    local sum, squares, product, count = 0, 0, 0, 20000
    for i = 1, count do
      local x = (i - count / 2) * 0.037
      local value = neap.noise(x, 5)
      assert.is_true(math.abs(value) <= 1)
      assert.is_true(math.abs(neap.noise(x + 0.01, 5) - 2 * value + neap.noise(x - 0.01, 5)) < 2e-3)
      sum, squares, product = sum + value, squares + value ^ 2, product + value * neap.noise(x, 6)
    end
    assert.near(0, sum / count, 0.01)
    assert.near(0.3, math.sqrt(squares / count), 0.05)
    assert.near(0, product / squares, 0.15)
    assert.equal(neap.noise(1.5, 2 ^ 53 - 1), neap.noise(1.5, 2 ^ 53 - 1))
    support.raises("x must be a finite number", neap.noise, 1 / 0)
  end)
end)
