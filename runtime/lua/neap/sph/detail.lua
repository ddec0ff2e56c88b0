-- A level of detail: between two sortings, the solver has only the particles that are awake, and a shell about them.

local geometry = require "neap.native.geometry"
local native = require "neap.native.particles"
local particles = require "neap.particles"
local tensor = require "neap.native.tensor"

local detail = {}

-- The column `_sleep` of a passive particle. That of an active one is 0.
local PASSIVE = 2

---What a world's sleepers were at rest under. They wake in a world in which it differs.
---@param world neap.Sph
---@return neap.Tensor
local function conditions(world)
  local numbers = { #world.solids.obstacles.names, world.density, world.spacing, unpack(world.gravity) }
  return tensor.concatenate { tensor.tensor(numbers), tensor.tensor(world.size) }
end

---Gives `now` the calm of a state's particles, less that of sleepers to which a script has given a velocity.
---@param world neap.Sph
---@param now table
---@param state neap.State
function detail.resume(world, now, state)
  local set, given = now.particles, state.particles
  local is_kept = given._calm and state._conditions and state._conditions:equals(conditions(world))
  set._calm = is_kept and given._calm * (given.activity:equal(1) + set.velocity:abs():sum(2):equal(0)):minimum(1)
    or tensor.zeros { #set.id }
end

---The particles that the next substeps need, and their rows.
---@param world neap.Sph
---@param now table
---@param ... neap.PlacedShape[] near which none may sleep
---@return neap.Particles
---@return neap.Tensor rows
function detail.wake(world, now, ...)
  local boxes, set = {}, now.particles
  for _, shapes in ipairs { ... } do
    for _, placed in ipairs(shapes) do
      boxes[#boxes + 1] = tensor.stack { geometry.bounds(placed) }:to "float32"
    end
  end
  local rows, sleep = world.solver:wake(set.position, set._calm, boxes[1] and tensor.stack(boxes) or tensor.zeros { 0 })
  set._sleep = nil
  local awake = particles.take(set, rows)
  awake._sleep = sleep
  return awake, rows
end

---Puts back what `detail.wake` took out.
---@param now table
---@param rows neap.Tensor
---@param awake neap.Particles
function detail.restore(now, rows, awake)
  local set = now.particles
  set._sleep = tensor.zeros { #set.id } + PASSIVE
  for name, column in pairs(awake) do
    native.put(set[name], rows, column)
  end
end

---Gives the particles of a new state their `activity`, and stops those that sleep.
---@param world neap.Sph
---@param now table
function detail.publish(world, now)
  local set = now.particles
  set.activity, set._sleep, now._conditions = 1 - set._sleep / PASSIVE, nil, conditions(world)
  set.velocity = set.velocity * set.activity:equal(1):unsqueeze(2)
  now.active = #set.id > 0 and set.activity:equal(1):mean():item() or 0
end

return detail
