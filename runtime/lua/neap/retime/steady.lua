-- Keeps an amount such as density from pulsing. Resampling blurs it and spreads its edge, and a flow that is not
-- exactly right gains or loses some; at the keys none of that happens. So its extent, sharpness and mass are each
-- brought to the line between the keys' own.

local native = require "neap.native.volume"

local steady = {}

-- The faint edge is trimmed no higher than this share of the greatest value.
local FRINGE = 0.01

-- Sharpness this close to the line is left alone, since sharpening also sharpens errors.
local SHARPNESS_SLACK = 0.04
local TRIAL_AMOUNT, MOST_AMOUNT = 0.5, 2

local function between(low, value, high)
  return math.max(low, math.min(value, high))
end

---A measure of the keys, at a time between them and in the voxels of `volume`.
local function on_line(pair, time, volume, dimensions, measure)
  local size, total = native.voxel_size(native.placement(volume)), 0
  for i, share in ipairs { 1 - time, time } do
    total = total + share * measure(pair[i]) * (native.voxel_size(native.placement(pair[i].volume)) / size) ^ dimensions
  end
  return total
end

local function peak_of(pair)
  local first, second = pair[1].summary, pair[2].summary
  return math.max(first.greatest, second.greatest, -first.least, -second.least)
end

local function voxels_of(layer)
  return layer.summary.voxels
end

local function mass_of(layer)
  return layer.summary.sum
end

local function variation_of(layer)
  layer.variation = layer.variation or native.variation(layer.volume)
  return layer.variation
end

---A blend without the faint edge that makes it larger than its keys.
---@param blend neap.Volume
---@param pair neap.KeyLayer[]
---@param time number
---@return neap.Volume
function steady.trimmed(blend, pair, time)
  local threshold = native.threshold(blend, on_line(pair, time, blend, 3, voxels_of), FRINGE * peak_of(pair))
  return native.trim(blend, pair[1].volume, pair[2].volume, threshold)
end

local function sharpened(blend, freedom, wanted)
  local found = native.variation(blend)
  local goal = between(wanted * (1 - SHARPNESS_SLACK), found, wanted * (1 + SHARPNESS_SLACK))
  if goal == found then
    return blend
  end
  local trial = goal > found and TRIAL_AMOUNT or -TRIAL_AMOUNT
  local slope = (native.variation(native.filter(blend, "mean", -trial, freedom)) - found) / trial
  return slope > 0 and native.filter(blend, "mean", -between(-1, (goal - found) / slope, MOST_AMOUNT), freedom) or blend
end

---Corrects what moves, and leaves emitters as they are. Only if that is not enough is the whole scaled.
---@param blend neap.Volume
---@param pair neap.KeyLayer[]
---@param time number
---@return neap.Volume
function steady.amount(blend, pair, time)
  local function freedom_of(volume)
    return native.freedom(volume, pair[1].volume, pair[2].volume, peak_of(pair))
  end
  local mass, found = on_line(pair, time, blend, 3, mass_of), native.summary(blend).sum
  if mass <= 0 or found <= 0 then
    return blend
  end
  blend = sharpened(blend, freedom_of(blend), on_line(pair, time, blend, 2, variation_of) * found / mass)
  local freedom = freedom_of(blend)
  local lack, room = mass - native.summary(blend).sum, native.summary(freedom).sum
  local given = between(-room / 2, lack, room / 2)
  local scale = mass / (mass - lack + given)
  return native.combine(blend, scale, freedom, room > 0 and scale * given / room or 0)
end

return steady
