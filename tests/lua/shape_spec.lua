local neap = require "neap"
local shapes = require "neap.shape"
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

  it("gives distances and bounds through booleans and transforms", function()
    local bar = neap.shape.box { min = { 0, 0 }, max = { 4, 2 } }
    local holed = bar:difference(neap.shape.sphere { center = { 1, 1 }, radius = 0.5 })
    assert.near(0.5, holed:distance { 1, 1 }, 1e-6)
    support.close(holed:distance { { 3, 1 }, { 7, 6 } }, { -1, 5 })
    local turned = holed:rotate({ angle = math.pi / 2, about = { 4, 0 } }):scale(2):translate { 1, 0 }
    assert.near(1, turned:distance { 7, -6 }, 1e-5)
    support.close(neap.stack { turned:bounds() }, { { 5, -8 }, { 9, 0 } }, 1e-5)
    local floor = neap.shape.half_space { point = { 0, 1 }, normal = { 0, 3 } }
    assert.same({ math.huge, 1 }, select(2, floor:bounds()):totable())
    support.close(select(2, neap.shape.intersection { bar, floor }:bounds()), { 4, 1 })
    assert.near(-2, neap.shape.union(bar, floor):distance { 9, -1 }, 1e-6)
  end)

  it("turns alike by an axis and by a quaternion", function()
    local rod = neap.shape.capsule { from = { 0, 0, 0 }, to = { 2, 0, 0 }, radius = 0.1 }
    for _, turned in ipairs {
      rod:rotate { axis = { 1, 1, 1 }, angle = 2 * math.pi / 3 },
      rod:rotate { quaternion = { 3, 3, 3, 3 } },
      rod:rotate(math.pi / 2),
    } do
      support.close(neap.stack { turned:bounds() }, { { -0.1, -0.1, -0.1 }, { 0.1, 2.1, 0.1 } })
    end
  end)

  it("is placed once if it is constant, and again when its tensors change or are watched", function()
    local radius, none = neap.tensor(1), neap.zeros { 0 }
    local disc = neap.shape.sphere({ center = { 0, 0 }, radius = radius }):translate { 1, 0 }
    local placed = shapes.place(disc, 0, none, 2)
    assert.is_false(disc.moves)
    assert.is_true(rawequal(placed, shapes.place(disc, 5, none, 2)))
    radius:copy(2)
    assert.is_false(shapes.equal(placed, shapes.place(disc, 0, none, 2)))
    local _, slope = neap.grad(function()
      return disc:distance(neap.zeros { 1, 2 }):sum()
    end, radius)
    support.close(slope, -1, 1e-4)
    support.raises("the shape has 2 axes, where 3 are needed", shapes.place, disc, 0, none, 3)
  end)

  it("has the motion of a body", function()
    local function angle(t)
      return 3 * t
    end
    local paddle = neap.shape.box({ min = { 1, -1 }, max = { 3, 1 } }):rotate(angle)
    local function at(t)
      return shapes.place(paddle, t, neap.zeros { 0 }, 2)
    end
    local motion = shapes.motion(at(1.9), at(2), at(2.1), 0.2)
    assert.is_true(paddle.moves)
    support.close(motion.position, { 2 * math.cos(6), 2 * math.sin(6) }, 1e-5)
    support.close(motion.velocity, { -6 * math.sin(6), 6 * math.cos(6) }, 1e-4)
    support.close(motion.orientation, 6, 1e-5)
    support.close(motion.angular_velocity, 3, 1e-4)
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
    support.raises("source 1: the shape has 2 axes", emitted, disc, { 2, 2, 2 })
    support.raises("turns by an angle alone", disc.rotate, disc, { axis = { 0, 0, 1 }, angle = 1 })
    support.raises("'angle' must be a finite number, but is nil", disc.rotate, disc, { about = { 0, 0 } })
    support.raises("a factor cannot be 0", disc.scale, disc, { 1, 0 })
    support.raises("part 2 must be a shape, but is 3", neap.shape.union, disc, 3)
    support.raises("part 2 has 3 axes", neap.shape.union, disc, sphere { center = { 0, 0, 0 }, radius = 1 })
    support.raises("cannot be the same point", neap.shape.cylinder, { from = { 1, 1 }, to = { 1, 1 }, radius = 1 })
    support.raises("must have 2 numbers, but their shape is 3", disc.distance, disc, { 1, 2, 3 })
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
