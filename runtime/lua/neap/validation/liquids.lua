-- Liquids: a collapsing column, tanks that must keep their volume, and the motions that surface tension drives.

local dam = require "neap.validation.dam"
local liquid = require "neap.liquid"
local measures = require "neap.validation.measures"
local particles = require "neap.particles"
local shape = require("neap.shape").public
local tree = require "neap.tree"

local cases = {}

local TENSION = 0.0728 / 1000
local function front_error(across, dim, method)
  return dam.front_error(across, dim, function(size, fill)
    local cells = { 6 * across, 2.5 * across, dim == 3 and 4 or nil }
    return liquid.new { size = size, cells = cells, dt = 1, method = method, fill = fill }
  end)
end

---@type neap.ValidationCase
cases.dam_break = {
  title = "A column of water collapses: the largest error of its front from Martin and Moyce's, for T from 1.2 to 3.6",
  run = function(coarse)
    local across = coarse and 16 or 32
    return {
      { ("2D, %d cells across it"):format(across), front_error(across, 2), most = 0.1 },
      { "the same by APIC", front_error(across, 2, "apic"), most = 0.1 },
      { "the same in 3D", front_error(across, 3), most = 0.1 },
    }
  end,
}

---The volume's largest change over some seconds, and how many particles were ever in a solid or out of the box.
local function hold_volume(world, seconds)
  local state, worst, strays = world:initial(), 0, 0
  local volume, size = state.volume, require("neap.native.tensor").tensor(world.size)
  for later in measures.states(world, state, seconds) do
    local position = later.particles.position
    worst = math.max(worst, math.abs(later.volume / volume - 1))
    strays = strays + position:less(0):sum():item() + position:greater(size):sum():item()
    for _, solid in pairs(world.options.solids or {}) do
      strays = strays + solid.shape:distance(position, later.time):less(0):sum():item()
    end
  end
  return worst, strays
end

---@type neap.ValidationCase
cases.tanks = {
  title = "Tanks of water: at rest around a sphere, sloshing for 10 s, and falling through a sieve",
  run = function(coarse)
    local n = coarse and 16 or 32
    local ball = { ball = { shape = shape.sphere { center = { 0.23, 0.21, 0.26 }, radius = 0.13 } } }
    local still = liquid.new {
      size = { 0.5, 0.5, 0.5 },
      cells = { n, n, n },
      dt = 0.1,
      solids = ball,
      fill = { shape.box { min = { 0, 0, 0 }, max = { 1, 0.27, 1 } } },
    }
    local stirred = particles.lengths(measures.run(still, still:initial(), 2).particles.velocity):max():item()
    local tank, bars = { size = { 1, 1 }, cells = { 3 * n, 3 * n }, dt = 0.1 }, {}
    local slope = shape.half_space { point = { 0.5, 0.35 }, normal = { 0.5, 1 } }
    local sloshed, strays = hold_volume(liquid.new(tree.merge(tank, { fill = { slope } })), 10)
    for i = 1, 8 do
      bars["bar" .. i] = { shape = shape.sphere { center = { (i - 0.5) / 8, 0.5 }, radius = 0.04 } }
    end
    local above = shape.box { min = { 0, 0.6 }, max = { 1, 0.9 } }
    local sieved, more = hold_volume(liquid.new(tree.merge(tank, { fill = { above }, solids = bars })), 4)
    return {
      { ("the still tank's largest speed after 2 s, in m/s, %d³"):format(n), stirred, most = 0.005 },
      { ("the volume's largest change in sloshing, %d²"):format(3 * n), sloshed, most = 0.02 },
      { "and through the sieve", sieved, most = 0.05 },
      { "particles that were in a solid or out of the box", strays + more, most = 0 },
    }
  end,
}

local function frequency(given, expected, signal)
  return measures.frequency(liquid.new(tree.merge(given, { dt = 2 * math.pi / expected / 40 })), signal)
end

-- The box's sides are mirrors, so an eighth of a drop stands for all of it.
local function drop(cells)
  local radius, n = 0.01, 1.5 * cells
  local lamb = math.sqrt(8 * TENSION / radius ^ 3)
  local given = { size = { 0.015, 0.015, 0.015 }, cells = { n, n, n }, gravity = { 0, 0, 0 } }
  given.fill = { shape.sphere { center = { 0, 0, 0 }, radius = radius } }
  function given.velocity(x, y, z)
    return 0.08 * lamb * x, -0.04 * lamb * y, -0.04 * lamb * z
  end
  return frequency(given, lamb, function(position)
    local x, y, z = unpack((position * position):mean(1):totable())
    return x - (y + z) / 2
  end),
    lamb
end

local function wave(cells)
  local length = 0.01
  local k, depth = 2 * math.pi / length, length / 2
  local omega = math.sqrt(TENSION * k ^ 3 * math.tanh(k * depth))
  local given = { size = { length, 0.75 * length }, cells = { cells, 0.75 * cells }, gravity = { 0, 0 } }
  given.fill = { shape.box { min = { 0, 0 }, max = { length, depth } } }
  function given.velocity(x, y)
    local speed = 0.02 * length * omega / math.sinh(k * depth)
    return -speed * math.sin(k * x) * math.cosh(k * y), speed * math.cos(k * x) * math.sinh(k * y)
  end
  return frequency(given, omega, function(position)
    return (position:select(2, 1) * k):cos():mean():item()
  end),
    omega
end

---The least area of a thread's section over its first, within 20 capillary times. A quarter of half a wave is enough.
local function thread(cells, wavelength)
  local radius = 0.001
  local dx, time = radius / cells, math.sqrt(radius ^ 3 / TENSION)
  local n = math.floor(wavelength * math.pi * cells + 0.5)
  local world = liquid.new {
    size = { n * dx, 2.5 * radius, 2.5 * radius },
    cells = { n, 2.5 * cells, 2.5 * cells },
    dt = time / 2,
    gravity = { 0, 0, 0 },
    fill = { shape.cylinder { from = { -1, 0, 0 }, to = { 1, 0, 0 }, radius = radius } },
    velocity = function(x)
      return 0.1 * radius / time * math.sin(math.pi * x / (n * dx)), 0, 0
    end,
  }
  local function sections(state)
    return state.level_set:tensor():less(0):sum(1):sum(1)
  end
  local start, least = world:initial(), math.huge
  for state in measures.states(world, start, 20 * time) do
    least = math.min(least, sections(state):min():item())
    if least == 0 then
      break
    end
  end
  return least / sections(start):mean():item()
end

---@type neap.ValidationCase
cases.surface_tension = {
  title = "Surface tension: Lamb's drop, a capillary wave, and Plateau and Rayleigh's thread",
  run = function(coarse)
    local radius, length, girth = coarse and 10 or 16, coarse and 32 or 64, coarse and 6 or 8
    local rows = {
      { ("a drop's angular frequency, %d cells in its radius"):format(radius), drop(radius) },
      { ("a wave's, %d cells in its length"):format(length), wave(length) },
      { "a thread's least section, at a wavelength of 1.25 circumferences", thread(girth, 1.25), most = 0 },
      { "and of 0.8", thread(girth, 0.8), least = 0.6 },
    }
    rows[1].share, rows[2].share = 0.05, 0.05
    return rows
  end,
}

return cases
