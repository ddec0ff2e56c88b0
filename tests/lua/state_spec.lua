local neap = require "neap"
local states = require "neap.state"
local support = require "support"

describe("a state", function()
  local function example()
    return states.new { time = 1, x = neap.tensor { 1, 2 }, bodies = { ball = { v = neap.tensor { 3 }, mass = 2 } } }
  end

  it("is read-only all the way down", function()
    local state = example()
    for _, code in ipairs { "state.time = 2", "state.bodies.ball.mass = 1", "state.x[1] = 0", "state.x:copy(0)" } do
      support.raises("read-only", assert(load("local state = ...; " .. code)), state)
    end
  end)

  it("gives a changed copy, and stays as it was", function()
    local state = example()
    local changed = state:with { time = 5, bodies = { ball = { v = { 7 } } } }
    assert.same({ 5, 7, 2, 2 }, { changed.time, changed.bodies.ball.v[1], changed.bodies.ball.mass, changed.x[2] })
    assert.same({ 1, 3 }, { state.time, state.bodies.ball.v[1] })
    support.raises("unknown entry 'tmie' (did you mean 'time'?)", state.with, state, { tmie = 0 })
    support.raises("'x' must be a tensor of shape 2", state.with, state, { x = { 1, 2, 3 } })
  end)

  it("is walked in order, and derives an entry once", function()
    local calls, names = 0, {}
    local state = states.new({ time = 2 }, {
      double = function(self)
        calls = calls + 1
        return 2 * self.time
      end,
    })
    assert.equal(0, calls)
    for name, value in pairs(state) do
      names[#names + 1] = name .. "=" .. value
    end
    assert.same({ "double=4", "time=2" }, names)
    assert.same({ 4, 1 }, { state.double, calls })
  end)
end)
