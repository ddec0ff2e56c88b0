-- Solids as particles feel them, against the shapes that they were sampled from.

local neap = require "neap"
local obstacles = require "neap.obstacles"
local placing = require "neap.shape"
local support = require "support"

local shape, CELL, BAND = neap.shape, 0.02, 0.06
local NO_ACTION = neap.zeros { 0 }

local function idle()
  return NO_ACTION
end

local function sampled(form, size)
  local world = { size = size or { 1, 1, 1 }, dt = 0.16, actions = 0 }
  return obstacles.read("test", { solid = { shape = form } }, world, CELL, BAND)
end

---The largest error in the distance, in cells, at random points within `near` of the surface.
local function worst(solids, form, near, time, ahead, dim)
  neap.seed(1)
  local points, most, count = neap.rand { 20000, dim or 3 }, 0, 0
  local truths = form:distance(points, (time or 0) + (ahead or 0)):totable()
  for i, point in ipairs(points:totable()) do
    local found = solids.set:touch(1, point, ahead)
    if math.abs(truths[i]) < near then
      most, count = math.max(most, math.abs(assert(found) - truths[i])), count + 1
    end
    assert(truths[i] < 1.3 * BAND or not found)
    assert(truths[i] > -CELL or found < 0)
  end
  assert(count > 100)
  return most / CELL
end

describe("an obstacle", function()
  it("is exact for a plane, however deep", function()
    local form = shape.half_space { point = { 0.5, 0.4, 0.5 }, normal = { 0.6, 0.8, 0 } }
    local solids = sampled(form)
    assert(worst(solids, form, 0.99 * BAND) < 1e-4)
    local distance, normal = solids.set:touch(1, { 0.2, 0, 0.3 })
    support.close(distance, -0.5, 1e-6)
    support.close(neap.tensor(normal), { 0.6, 0.8, 0 }, 1e-6)
  end)

  it("keeps curves, edges, hollows and plates thinner than a cell", function()
    local ball = shape.sphere { center = { 0.5, 0.5, 0.5 }, radius = 0.3 }
    local tilt = { axis = { 1, 2, 3 }, angle = 0.7, about = { 0.5, 0.5, 0.5 } }
    local plate = shape.box({ min = { -9, 0.5, -9 }, max = { 9, 0.502, 9 } }):rotate(tilt)
    local shell = ball:difference(shape.sphere { center = { 0.5, 0.5, 0.5 }, radius = 0.296 })
    local cube = shape.box({ min = { 0.3, 0.3, 0.3 }, max = { 0.7, 0.7, 0.7 } }):rotate(tilt)
    local room = shape.box({ min = { -1, -1, -1 }, max = { 2, 2, 2 } }):difference(cube)
    -- Where planes are intersected, a curve is off by up to the square of a diagonal over twice its radius.
    for _, case in ipairs { { ball, 0.001 }, { plate, 0.001 }, { shell, 0.1 }, { cube, 0.1 }, { room, 0.1 } } do
      local form, bound = unpack(case)
      local error = worst(sampled(form), form, CELL)
      assert(error < bound, error)
    end
  end)

  it("is sampled once if it moves rigidly, and looks ahead", function()
    local form = shape.capsule {
      from = function(t)
        return { 0.4 + t - 0.2 * math.cos(5 * t), 0.5 - 0.2 * math.sin(5 * t) }
      end,
      to = function(t)
        return { 0.4 + t + 0.2 * math.cos(5 * t), 0.5 + 0.2 * math.sin(5 * t) }
      end,
      radius = 0.1,
    }
    local solids = sampled(form, { 1, 1 })
    local _, version = solids.set:samples()
    local fastest = solids:place(0.1, idle, 0.04)
    assert.equal(version, select(2, solids.set:samples()))
    assert(fastest > 2.2 and fastest < 3)
    assert(worst(solids, form, CELL, 0.1, 0.03, 2) < 0.02)
    local _, _, velocity = solids.set:touch(1, { 0.5, 0.6 })
    support.close(neap.tensor(velocity), { 0.5, 0 }, 1e-4)
  end)

  it("has the velocity of a surface that grows", function()
    local form = shape.sphere {
      center = { 0.5, 0.5 },
      radius = function(t)
        return 0.1 + t
      end,
    }
    local solids = sampled(form, { 1, 1 })
    support.close(solids:place(0.2, idle), 1, 1e-3)
    assert(worst(solids, form, CELL, 0.2, 0.01, 2) < 0.01)
    local _, _, velocity = solids.set:touch(1, { 0.5, 0.8 })
    support.close(neap.tensor(velocity), { 0, 1 }, 2e-3)
  end)

  it("does not depend on where it was before", function()
    local belt = shape.half_space({ point = { 0, 0.3 }, normal = { 0, 1 } }):translate(function(t)
      return { 3 * t, 0 }
    end)
    local fresh, used = sampled(belt, { 1, 1 }), sampled(belt, { 1, 1 })
    for step = 1, 40 do
      used:place(step / 20, idle)
    end
    fresh:place(2, idle)
    for x = 0, 1, 0.07 do
      assert.same({ fresh.set:touch(1, { x, 0.31 }) }, { used.set:touch(1, { x, 0.31 }) })
      support.close(fresh.set:touch(1, { x, 0.31 }), 0.01, 1e-5)
    end
  end)

  it("follows a free body", function()
    local solids = sampled(shape.sphere { center = { 9, 9, 9 }, radius = 1 })
    local bar = shape.box { min = { 2, 0, 0 }, max = { 2.4, 0.1, 0.1 } }
    solids:add_free("bar", placing.place(bar, 0, NO_ACTION, 3), neap.tensor { 2.2, 0.05, 0.05 })
    local bodies = {
      bar = {
        position = neap.tensor { 0.5, 0.5, 0.5 },
        orientation = neap.tensor { 0.5 ^ 0.5, 0, 0, 0.5 ^ 0.5 },
        velocity = neap.tensor { 0, 1, 0 },
        angular_velocity = neap.tensor { 0, 0, 2 },
      },
    }
    solids:place(0, idle, nil, bodies)
    local distance, normal, velocity = solids.set:touch(2, { 0.5, 0.71, 0.5 })
    support.close(neap.tensor { distance, normal[2], velocity[1], velocity[2] }, { 0.01, 1, -0.42, 1 }, 1e-4)
    support.close(placing.bounds(solids:union(0, idle, bodies)), { 0.45, 0.3, 0.45 }, 1e-5)
    local floor = placing.place(shape.half_space { point = { 0, 0, 0 }, normal = { 0, 1, 0 } }, 0, NO_ACTION, 3)
    assert.error_matches(function()
      solids:add_free("floor", floor, neap.zeros { 3 })
    end, "test: solid 'floor': a free body must be bounded")
  end)
end)
