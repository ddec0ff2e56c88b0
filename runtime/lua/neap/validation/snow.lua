-- Snow: heaps, blows, presses, slopes and a thaw.

local particles = require "neap.particles"
local random = require "neap.native.random"
local script = require "neap.script"
local shape = require("neap.shape").public
local snow = require "neap.snow"
local tree = require "neap.tree"

local cases = {}

local GRAVITY = 9.81

local function run(world, seconds, state)
  state = state or world:initial()
  while state.time < seconds - 1e-9 do
    state = world:step(state)
  end
  return state
end

local function slab(width, height)
  return shape.box { min = { 0, 0, 0 }, max = { width, height, width } }
end

---@type neap.ValidationCase
cases.snow_repose = {
  title = "Loose snow is poured: the slope of its heap, in degrees",
  run = function(coarse)
    local scene, rows =
      script.load "snow_pile", --[[@as neap.Scene]]
      {}
    local function add(name, repose, params, changes)
      local world, p = scene:world(tree.merge(params, { repose = repose }))
      local angle = scene.measure(run(world:with(changes or {}), p.pour + 1.5)).angle
      rows[#rows + 1] = { name, angle, repose, share = 4 / repose }
    end
    for _, repose in ipairs(coarse and { 30, 38 } or { 15, 22, 30, 38, 42 }) do
      add("set to " .. repose, repose, {})
    end
    for _, repose in ipairs(coarse and { 38 } or { 30, 38 }) do
      add(repose .. ", of 2,000 coarser particles", repose, { spacing = 0.03 })
      add(repose .. ", of 18,000 finer ones", repose, { spacing = 0.0145 })
    end
    if not coarse then
      add("38, with half the substep", 38, {}, { cfl = 0.5 })
      add("38, of powder", 38, {}, { preset = "powder" })
    end
    return rows
  end,
}

---The share of a ball that is still within a fifth more than its radius of its centre, after it lands.
local function landed(speed, spacing, changes)
  local ball = shape.sphere { center = { 0.8, 0.11, 0.8 }, radius = 0.1 }
  local given = { size = { 1.6, 0.5, 1.6 }, spacing = spacing, dt = 1 / 60, fill = ball, velocity = { 0, -speed, 0 } }
  random.seed(1) -- the same seams each time
  local position = run(snow.new(tree.merge(given, changes)), 0.4).particles.position
  return particles.lengths(position - position:mean(1)):less(0.12):mean():item()
end

---@type neap.ValidationCase
cases.snowball = {
  title = "A snowball lands: the share of it that stays together",
  run = function(coarse)
    local spacing = coarse and 0.018 or 0.01
    local dented = landed(3, spacing, {})
    return {
      { "at 1.5 m/s", landed(1.5, spacing, {}), least = 0.99 },
      { "at 8 m/s", landed(8, spacing, {}), most = 0.3 },
      { "at 3 m/s, with half of dt", landed(3, spacing, { dt = 1 / 120 }), dented, share = 0.05 },
      { "at 3 m/s, with half the substep", landed(3, spacing, { cfl = 0.5 }), dented, share = 0.05 },
    }
  end,
}

---Powder's density in kg/m³, from its depth, after a piston has pressed it to a share of that and left.
local function pressed(share, spacing)
  local depth = 0.6
  local piston = shape.half_space {
    point = function(t)
      return { 0, depth * (share + (1 - share) * math.max(1 - t, 2 * (t - 1.3), 0)), 0 }
    end,
    normal = { 0, -1, 0 },
  }
  local world = snow.new {
    size = { 0.2, 0.7, 0.2 },
    spacing = spacing,
    dt = 0.05,
    preset = "powder",
    box_friction = 0,
    fill = slab(0.2, depth),
    solids = { piston = { shape = piston } },
  }
  local first = world:initial()
  local function height(state)
    return state.particles.position:select(2, 2):mean():item()
  end
  local last = run(world, 1.8, first)
  return 100 * height(first) / height(last), last.particles.density:max():item()
end

---@type neap.ValidationCase
cases.snow_press = {
  title = "Powder of 100 kg/m³ is pressed and released: its density, from its depth",
  run = function(coarse)
    local spacing = coarse and 0.033 or 0.0165
    local crushed, densest = pressed(0.08, spacing)
    return {
      { "pressed to 300", (pressed(1 / 3, spacing)), least = 240 },
      { "pressed to 8%, which is past ice", crushed, most = 900 },
      { "its densest particle", densest, 900, share = 0 },
    }
  end,
}

---@type neap.ValidationCase
cases.snow_slope = {
  title = "A block of snow on a slope, with a friction of 0.5, against Coulomb's law",
  run = function(coarse)
    local function slid(degrees)
      local angle = math.rad(degrees)
      local world = snow.new {
        size = { 1.2, 0.2, 0.4 },
        spacing = coarse and 0.025 or 0.0125,
        dt = 0.1,
        gravity = { GRAVITY * math.sin(angle), -GRAVITY * math.cos(angle), 0 },
        box_friction = 0.5,
        fill = slab(0.2, 0.06):translate { 0.05, 0, 0.1 },
      }
      local early = run(world, 0.3)
      local late = run(world, 0.7, early)
      local function change(column)
        return (late.particles[column]:mean(1) - early.particles[column]:mean(1))[1] / 0.4
      end
      return change "position", change "velocity"
    end
    local steep = math.rad(40)
    return {
      { "at 20°, its creep in m/s", math.abs((slid(20))), most = 1e-4 },
      {
        "at 40°, its acceleration",
        select(2, slid(40)),
        GRAVITY * (math.sin(steep) - 0.5 * math.cos(steep)),
        share = 0.02,
      },
    }
  end,
}

return cases
