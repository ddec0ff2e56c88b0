-- The fields that particles in any box derive.

local neap = require "neap"
local outline = require "neap.outline"
local particles = require "neap.particles"
local states = require "neap.state"
local support = require "support"

describe("the outline of particles", function()
  it("is level up to the walls of a box that is no multiple of their spacing", function()
    local world, points = { size = { 0.53, 0.417 }, spacing = 0.01 }, {}
    for i = 0, 53 * 20 - 1 do
      points[i + 1] = { (i % 53 + 0.5) / 100, (math.floor(i / 53) + 0.5) / 100 }
    end
    outline.describe("test", world)
    local state = states.new({ particles = particles.adopt("test", { position = points }, 2) }, world.derived)
    local dx = state.level_set.dx
    local row = math.floor(0.2 / dx) + 1
    local distances = state.level_set:tensor():select(1, row)
    support.close(distances, neap.ones(distances:shape()) * ((row - 0.5) * dx - 0.2), world.spacing / 4)
    support.close(state.volume, 0.53 * 0.2, 0.002)
    assert.is_nil(state.solid)
  end)
end)
