-- A splash model in a liquid. It decides once in each of its intervals, however long the substeps are.
--
-- A particle that the model picks may only leave if it would be in the air an interval later. To see that without
-- simulating twice, a ghost of it flies with the sampled velocity while it stays in the liquid. At the next decision,
-- if the ghost is in the air, the particle takes its place.

local errors = require "neap.errors"
local native = require "neap.native.particles"
local particles = require "neap.particles"
local progress = require "neap.progress"
local random = require "neap.native.random"
local tensor = require "neap.native.tensor"
local merge_spray = require("neap.native.liquid").merge_spray

local splashes = {}

-- How many particles of a full cell are looked at in a decision.
local LOOKED_AT = 2

-- The share of the model's deviation that a thrown particle gets. It stands for several fine ones, whose mean varies
-- less than each; and of its many draws, the look-ahead keeps the one that gets out.
local THROWN_SPREAD = 0.6

-- Cells that are this many times a model's, or a model's that are this many times theirs, are too far from them.
local FAR = 2.5

-- The secondary particles of each that is picked; their least and greatest radius in cells, and life in seconds.
local SPAWNED, RADII, LIVES = 3, { 0.08, 0.2 }, { 0.3, 1 }

---@class neap.Splashes
---@field package liquid neap.Liquid
---@field package model neap.SplashModel
---@field package interval number
---@field package throws boolean whether the liquid's own particles leave
---@field package spawns boolean
---@field package drifted neap.Tensor? where the secondary particles were, before this substep
local Splashes = {}
Splashes.__index = Splashes

local warned = {}

---@param liquid neap.Liquid
---@param splash any
---@param secondary any
---@return neap.Splashes?
function splashes.read(liquid, splash, secondary)
  if not (splash or secondary) then
    return nil
  end
  local models, dim, dx, model = require "neap.splash.model", #liquid.size, liquid.domain.dx, nil
  for i, name in ipairs { "splash", "secondary" } do
    local given = select(i, splash, secondary)
    if given and given ~= true then
      local is_known = type(given) == "string" or models.is_model(given)
      errors.check(
        is_known,
        "neap.liquid: '%s' must be true or a model's path, but is %s",
        name,
        errors.describe(given)
      )
      errors.check(not model or given == splash, "neap.liquid: 'splash' and 'secondary' share one model, but name two")
      model = type(given) == "string" and models.load(given) or given
    end
  end
  model = model or models.bundled(dim, dx)
  errors.check(model.dim == dim, "neap.liquid: the splash model is for %dD, but the liquid is in %dD", model.dim, dim)
  local warning = ("warning: the splash model is for cells of %.3g mm, but these are %.3g mm"):format(
    1e3 * model.dx,
    1e3 * dx
  )
  if math.max(dx / model.dx, model.dx / dx) > FAR and not warned[warning] then
    warned[warning] = true
    progress.say("%s", warning)
  end
  -- On other cells, the same velocities cross as many of them in an interval.
  local self = { liquid = liquid, model = model, interval = model.interval * dx / model.dx }
  self.throws, self.spawns = not not splash, not not secondary
  return setmetatable(self, Splashes)
end

---Gives the entries of a step, or of a first state, what splashes keep in a state.
---@param now table
---@param state neap.State? absent for a first one
function Splashes:resume(now, state)
  local dim, kept = #self.liquid.size, state or { time = now.time }
  local function carried(name, more)
    local set = { position = tensor.zeros { 0, dim }, velocity = tensor.zeros { 0, dim }, id = native.count_from(1, 0) }
    for key, kind in pairs(more) do
      set[key] = tensor.zeros({ 0 }, kind)
    end
    return kept[name] and particles.map(kept[name], function(column)
      return column:clone()
    end) or set
  end
  now._decided, now._spawned, now.splashed = kept._decided or kept.time, kept._spawned or 0, kept.splashed or 0
  now._ghosts = self.throws and carried("_ghosts", {}) or nil
  now.secondary = self.spawns and carried("secondary", { radius = "float32", life = "float32", kind = "int64" }) or nil
end

---The ghosts that are in the air, as they will be after the substep, with the rows of their particles.
---@param self neap.Splashes
local function land(self, now, flow, dt)
  local gravity, age = tensor.tensor(self.liquid.gravity), now.time - now._decided
  local function after(ghosts, seconds)
    return ghosts.position + (ghosts.velocity + gravity * (seconds / 2)) * seconds
  end
  local free = particles.take(now._ghosts, flow:flying(after(now._ghosts, age)))
  local found, rows = particles.pair(free, now.particles)
  free = particles.take(free, found)
  local margin = 0.01 * self.liquid.domain.dx
  free.position = after(free, age + dt):maximum(margin):minimum(tensor.tensor(self.liquid.size) - margin)
  free.velocity, free.rows = free.velocity + gravity * (age + dt), rows
  return free
end

local function between(range, count)
  return random.rand { count } * (range[2] - range[1]) + range[1]
end

---@param self neap.Splashes
local function spawn(self, now, position, mean, deviation)
  local count, dx = #position, self.liquid.domain.dx
  local size = tensor.tensor(self.liquid.size)
  for _ = 1, count > 0 and SPAWNED or 0 do
    now.secondary = particles.join(now.secondary, {
      position = (position + (random.rand(position:shape()) - 0.5) * (dx / 2)):maximum(0):minimum(size),
      velocity = mean + deviation * random.randn(mean:shape()),
      id = native.count_from(now._spawned + 1, count),
      radius = between(RADII, count) * dx,
      life = between(LIVES, count),
    })
    now._spawned = now._spawned + count
  end
  return now.secondary
end

---@param self neap.Splashes
local function pick(self, now, flow, list)
  local key = random.hash(now._key, math.floor(now.time / self.interval + 0.5))
  local rows, features, velocity = flow:survey(now.particles, LOOKED_AT * self.liquid.share, key)
  local odds = self.model:odds(features)
  local likely = particles.rows(odds:greater(self.model.threshold))
  -- An inflow's edges are sharp, but its velocity is prescribed.
  for _, inflow in ipairs(self.liquid.inflows) do
    local inside =
      native.inside(now.particles.position:take(1, rows:take(1, likely)), inflow.place(now.time, now._action))
    likely = likely:take(1, native.others(inside, #likely))
  end
  likely = likely:take(1, list:best(rows:take(1, likely), odds:take(1, likely)))
  local mean, deviation = self.model:change(features:take(1, likely))
  rows, mean = rows:take(1, likely), mean + velocity:take(1, likely)
  local position = now.particles.position:take(1, rows)
  if self.throws then
    now._ghosts = {
      position = position,
      velocity = mean + deviation * THROWN_SPREAD * random.randn(mean:shape()),
      id = now.particles.id:take(1, rows),
    }
  end
  if self.spawns then
    random.aside(function()
      return spawn(self, now, position, mean, deviation)
    end)
  end
end

---Called in each substep with its projected flow. A decision falls on the substep that starts nearest to its time.
---@param now table
---@param flow neap.LiquidFlow
---@param list neap.CellList
---@param dt number
---@return neap.Particles? leaving
function Splashes:decide(now, flow, list, dt)
  local leaving
  local is_due = math.floor((now.time + dt / 2) / self.interval) > math.floor(now._decided / self.interval + 0.5)
  if is_due then
    leaving = self.throws and land(self, now, flow, dt) or nil
    pick(self, now, flow, list)
    now._ghosts = leaving and particles.without(now._ghosts, (particles.pair(now._ghosts, leaving)))
    now._decided = now.time
  end
  if self.spawns then
    self.drifted = now.secondary.position:clone()
    flow:drift(now.secondary, self.liquid.gravity, dt)
  end
  return leaving
end

---Called once the particles have moved.
---@param now table
---@param leaving neap.Particles?
---@param tank neap.Tank
function Splashes:move(now, leaving, tank)
  if leaving then
    native.put(now.particles.position, leaving.rows, leaving.position)
    native.put(now.particles.velocity, leaving.rows, leaving.velocity)
    now.splashed = now.splashed + #leaving.id
  end
  if self.spawns and #now.secondary.id > 0 then
    tank:collide(now.secondary, self.drifted)
    local cells = {}
    for axis, count in ipairs(self.liquid.domain.cells) do
      cells[axis] = math.ceil(count / 2)
    end
    local sorted, list = particles.sort(now.secondary, cells, 2 * self.liquid.domain.dx)
    merge_spray(sorted, list)
    now.secondary = particles.take(sorted, particles.rows(sorted.life))
  end
end

return splashes
