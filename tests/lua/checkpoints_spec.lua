local checkpoints = require "neap.checkpoints"
local neap = require "neap"
local states = require "neap.state"
local support = require "support"

-- A world whose every step saves several fields, and which counts its steps.
local function ripples(size, inside)
  local world = { actions = 1, rate = neap.tensor(0.01), taken = 0 }
  function world.initial()
    return states.new({ height = neap.ones { size }, fixed = neap.ones { 2 } }, {
      slope = function(state)
        return state.height:cos()
      end,
    })
  end
  world.step = checkpoints.wrap(function(self, state, action)
    self.taken = self.taken + 1
    local height = state.height + (state.slope * state.height):sin() * self.rate + action[1] * 0.01
    return state:with { height = inside and inside(height) or height }
  end)
  return world
end

local function gradients(world, steps, between)
  local gain, start = neap.tensor(0.3), neap.ones { #world:initial().height }
  return neap.grad(function()
    local state, total, action = world:initial():with { height = start }, 0, {}
    for _ = 1, steps do
      action[1] = state.height:mean() * gain
      state = world:step(state, action)
      state, total = between and between(state) or state, state.height:mean() + total
    end
    return total + state.slope:sum()
  end, { gain, start, world.rate })
end

describe("a long gradient", function()
  local budget = checkpoints.budget
  after_each(function()
    checkpoints.budget = budget
  end)

  local function compare(steps, inside, between)
    local kept, recomputed = ripples(5, inside), ripples(5, inside)
    neap.seed(1)
    local value, expected = gradients(kept, steps, between)
    local next_draw = neap.rand { 1 }
    checkpoints.budget = 0
    neap.seed(1)
    local same, found = gradients(recomputed, steps, between)
    assert.is_true(value:equals(same) and next_draw:equals(neap.rand { 1 }))
    for i, gradient in ipairs(expected) do
      support.close(found[i] / gradient, neap.ones(gradient:shape()), 1e-5)
    end
    assert.same({ steps, 2 * steps - 1 }, { kept.taken, recomputed.taken })
  end

  it("is the same when its steps are recomputed, each of them once", function()
    compare(60)
  end)

  it("draws the same random numbers again", function()
    compare(30, function(height)
      return height * (1 + 0.1 * neap.randn { 5 })
    end)
  end)

  it("follows changes to the state between steps", function()
    compare(30, nil, function(state)
      return state:with { height = state.height * 0.99 }
    end)
  end)

  it("keeps memory that grows as the square root of the steps", function()
    checkpoints.budget = 0
    local function peak(steps)
      local most, calls = 0, 0
      collectgarbage()
      local before = neap.memory().live
      gradients(
        ripples(2 ^ 14, function(height)
          calls = calls + 1
          if calls % math.floor(steps / 12 + 1) == 0 then
            collectgarbage()
            most = math.max(most, neap.memory().live - before)
          end
          return height
        end),
        steps
      )
      return most
    end
    local short, long = peak(125), peak(500)
    assert(long < 2.4 * short and long < 200 * 2 ^ 16, ("%d and %d bytes"):format(short, long))
  end)

  it("refuses steps that cannot be repeated, or that hide a result", function()
    checkpoints.budget = 0
    support.raises(
      "came out differently",
      gradients,
      ripples(5, function(height)
        return height * math.random()
      end),
      20
    )
    local hidden
    support.raises(
      "left it other than in the state",
      gradients,
      ripples(5, function(height)
        hidden = height:sum()
        return height
      end),
      20,
      function(state)
        return state:with { height = state.height + hidden * 1e-3 }
      end
    )
    local calls = 0
    support.raises(
      "a fault of the user's",
      gradients,
      ripples(5, function(height)
        calls = calls + 1
        assert(calls < 25, "a fault of the user's")
        return height
      end),
      20
    )
    checkpoints.budget = budget
    compare(10)
  end)
end)
