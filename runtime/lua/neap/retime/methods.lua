-- The ways to make a frame between two keys.
--
-- A method is given the interval and a time from 0 to 1, and returns the function that makes one layer from its
-- two keys, on a placement.

local flow = require "neap.retime.flow"
local keys = require "neap.retime.key"
local native = require "neap.native.volume"
local steady = require "neap.retime.steady"

---@alias neap.Tween fun(pair: neap.KeyLayer[], placement: neap.VoxelPlacement, prune: function): neap.Volume
---@alias neap.RetimeMethod fun(interval: neap.Interval, time: number): neap.Tween

---@type table<string, neap.RetimeMethod>
local methods = {}

local function around(pair, placement, more)
  return native.cover(placement, { { pair[1].volume }, { pair[2].volume }, more and { more } }, 0)
end

function methods.nearest(_, time)
  return function(pair)
    return pair[time <= 0.5 and 1 or 2].volume
  end
end

function methods.blend(_, time)
  return function(pair, placement, prune)
    local where = around(pair, placement)
    return prune(native.combine(native.warp(pair[1].volume, where), 1 - time, native.warp(pair[2].volume, where), time))
  end
end

---Each key goes through its own velocity, the first forwards and the second backwards.
function methods.advect(interval, time)
  local velocities, scale = interval:swept_velocities()
  if not velocities then
    return methods.blend(interval, time)
  end
  local back = native.trace(velocities[1], velocities[1], -time * scale, 2, 1)
  local ahead = native.trace(velocities[2], velocities[2], (1 - time) * scale, 2, 1)
  return function(pair, placement, prune)
    local where = around(pair, placement, back)
    local first, second = native.warp(pair[1].volume, where, back), native.warp(pair[2].volume, where, ahead)
    return prune(native.combine(first, 1 - time, second, time))
  end
end

---One direction of the paper's method: the velocity is carried along itself, and then it carries a layer's active
---voxels, and their values.
local function carrier(velocity, swept, duration)
  local forward, arrived = swept:trace(duration, { order = 4 }), velocity:self_advect(duration)
  local backward = arrived:extend(swept):trace(-duration)
  return function(volume, placement)
    local positions = volume:points(forward)
    return native.warp(volume, native.occupied(native.index(positions, placement)):close():dilate(), backward)
  end
end

---Museth's sparse advection and diffusion in both directions (SIGGRAPH 2019).
function methods.paper(interval, time)
  local swept, scale = interval:swept_velocities()
  if not swept then
    return methods.blend(interval, time)
  end
  local own, settings = interval:own_velocities(), interval.settings
  local forward, backward = carrier(own[1], swept[1], time * scale), carrier(own[2], swept[2], (time - 1) * scale)
  return function(pair, placement, prune)
    if pair[1].class == "level set" then
      return methods.advect(interval, time)(pair, placement, prune)
    end
    local first = native.filter(forward(pair[1].volume, placement), settings.filter, settings.diffusion * time)
    local second = backward(pair[2].volume, placement):unsharp(settings.diffusion * (1 - time))
    local blend, a, b = native.combine(first, 1 - time, second, time), assert(pair[1].summary), assert(pair[2].summary)
    return prune(native.clamp(blend, math.min(a.least, b.least), math.max(a.greatest, b.greatest)))
  end
end

---Both keys go along paths that make them meet. What stands still stays, and amounts are kept steady.
function methods.flow(interval, time)
  local paths = interval:paths()
  if not paths then
    return methods.blend(interval, time)
  end
  local back, ahead, smoke = flow.at(paths, time)
  return function(pair, placement, prune)
    local where, first, second = around(pair, placement, smoke), assert(pair[1].volume), assert(pair[2].volume)
    local is_scalar = #native.background(first) == 1
    local blend = native.blend(
      native.warp(first, where),
      native.warp(second, where),
      native.warp(first, where, back, is_scalar),
      native.warp(second, where, ahead, is_scalar),
      time
    )
    if not (keys.is_amount(pair[1]) and keys.is_amount(pair[2])) then
      return prune(blend)
    end
    return steady.amount(prune(steady.trimmed(blend, pair, time)), pair, time)
  end
end

return methods
