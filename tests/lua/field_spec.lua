local field = require "neap.field"
local grid = require "neap.grid"
local neap = require "neap"
local states = require "neap.state"
local support = require "support"

local function box(cells, boundary)
  return neap.fluid { size = cells, cells = cells, dt = 1, boundary = boundary }
end

describe("a solver's field", function()
  before_each(function()
    neap.seed(1)
  end)

  it("samples each component on its cell's low face, and scalars at centres", function()
    local world = neap.fluid { size = { 1, 1, 0.5 }, cells = { 2, 2, 1 }, dt = 1, boundary = "open" }
    local function code(x, y, z)
      return 100 * x + 10 * y + z
    end
    local state = world:initial {
      density = code,
      velocity = function(x, y, z)
        return code(x, y, z), code(x, y, z), code(x, y, z)
      end,
    }
    support.close(state.density:tensor(), { { { 27.75, 77.75 }, { 32.75, 82.75 } } })
    support.close(state.velocity:tensor()[1][2][1], { 7.75, 30.25, 32.5 })
    assert.same({ "face", "cell", 0.5 }, { state.velocity.location, state.density.location, state.density.dx })
  end)

  it("gives back the frame that it was made from, but for faces on walls", function()
    local frame = neap.randn { 3, 4, 17, 3 }
    assert.is_true(box({ 17, 4, 3 }, "open"):initial({ velocity = frame }).velocity:tensor():equals(frame))
    local walled = box({ 2, 1 }, "slip"):initial { velocity = neap.tensor { { { 1, 2 }, { 3, 4 } } } }
    support.close(walled.velocity:tensor(), { { { 0, 0 }, { 3, 0 } } }, 0)
  end)

  it("recovers the faces of an open high side from a frame", function()
    local world = box({ 12, 9 }, { top = "open", left = "open" }):with { tolerance = 1e-6 }
    local state = world:step(world:initial { velocity = neap.randn { 9, 12, 2 } })
    support.close(state:with({ velocity = state.velocity:tensor() }).velocity.samples, state.velocity.samples, 3e-6)
  end)

  it("has the gradients of its conversions, ghosts and open faces included", function()
    for _, boundary in ipairs { "slip", "open", { top = "open", back = "open" } } do
      local world = box({ 3, 4, 2 }, boundary)
      for name, shape in pairs { velocity = { 2, 4, 3, 3 }, density = { 2, 4, 3 } } do
        support.check_gradient(function(frame)
          return world:initial({ [name] = frame })[name].samples
        end, { neap.randn(shape) })
        support.check_gradient(function(frame)
          return world:initial():with({ [name] = frame })[name]:tensor()
        end, { neap.randn(shape) })
      end
    end
  end)

  it("adds, subtracts and scales, with gradients", function()
    local world = box({ 5, 3 }, "open")
    local function combination(a, b, factor)
      local first = world:initial({ velocity = a }).velocity
      local second = field.from_frame(b, { dx = 1, location = "face", vector = true })
      return (first * factor - -second / 2 + 3 * second):tensor()
    end
    local a, b, factor = neap.randn { 3, 5, 2 }, neap.randn { 3, 5, 2 }, neap.tensor(1.5)
    support.close(combination(a, b, factor), a * 1.5 + b * 3.5, 1e-5)
    support.check_gradient(combination, { a, b, factor })
  end)

  it("refuses arithmetic that would mix places or sizes", function()
    local state, other = box({ 5, 3 }):initial(), box({ 3, 5 }):initial()
    local cases = {
      ["must be a face vector field, but is a scalar field"] = function()
        return state.velocity + state.density
      end,
      ["must have shape 3x5, but has shape 5x3"] = function()
        return state.density - other.density
      end,
      ["adds only to a field"] = function()
        return state.density + 1
      end,
      ["a factor must be a finite number, but is a field"] = function()
        return state.density * state.density
      end,
      ["NaN or infinity"] = function()
        return state.density / 0
      end,
    }
    for message, case in pairs(cases) do
      support.raises(message, case)
    end
  end)

  it("does not change when its frame is written to", function()
    local frame = neap.ones { 3, 5 }
    local state, wrapped = box({ 5, 3 }):initial { density = frame }, field.from_frame(frame, { dx = 1 })
    for _, changed in ipairs { frame, state.density:tensor(), wrapped:tensor() } do
      changed:copy(7)
    end
    support.close(state.density:tensor(), neap.ones { 3, 5 }, 0)
    support.close(wrapped:tensor(), neap.ones { 3, 5 }, 0)
  end)
end)

describe("a wrapped frame", function()
  it("keeps its bits and its layout through state:with", function()
    local layout = { dx = 0.25, location = "face", vector = true }
    local state, frame =
      states.new { velocity = field.from_frame(neap.zeros { 3, 5, 2 }, layout) }, neap.randn { 3, 5, 2 }
    local velocity = state:with({ velocity = frame }).velocity
    assert.is_true(field.is_field(velocity) and velocity:tensor():equals(frame))
    assert.same({ "face", 0.25 }, { velocity.location, velocity.dx })
    support.raises("must have shape 3x5x2, but has shape 3x5", state.with, state, { velocity = neap.zeros { 3, 5 } })
    support.raises("NaN", state.with, state, { velocity = frame / 0 })
  end)

  it("is checked before a stage reads it", function()
    local smoke = field.from_frame(neap.ones { 3, 5 }, { dx = 1 })
    local function advect(frame)
      return grid.advect(smoke, field.from_frame(frame, { dx = 1, location = "face", vector = true }), 1)
    end
    support.raises("advect: the velocity holds NaN or infinity", advect, neap.ones { 3, 5, 2 } / 0)
    support.raises("one field has 5x3 cells, and another 4x3", advect, neap.ones { 3, 4, 2 })
    support.raises("must have shape 3x5x2, but has shape 3x5x3", advect, neap.ones { 3, 5, 3 })
    support.raises("must be a vector field", grid.advect, smoke, smoke, 1)
  end)
end)
