-- The time between two keys. What its frames share is worked out once, when first needed, and from these two keys
-- alone: that is what makes each output frame independent of the others.

local errors = require "neap.errors"
local fit = require "neap.retime.fit"
local flow = require "neap.retime.flow"
local keys = require "neap.retime.key"
local methods = require "neap.retime.methods"
local native = require "neap.native.volume"
local tree = require "neap.tree"
local volumes = require "neap.volume"

local intervals = {}

-- In a guide, fire and heat count this much beside smoke.
local MINOR_WEIGHT = 0.25

-- A stated scale at which typical smoke would move more voxels than this is a mistake.
local MOST_TRAVEL = 200

---@class neap.RetimeSettings
---@field method string
---@field velocity string? a grid's name, or "none"
---@field velocity_scale number?
---@field diffusion number? for the paper's method
---@field filter "median"|"mean"|nil

---@class neap.Interval
---@field keys neap.Key[]
---@field settings neap.RetimeSettings
---@field velocity neap.KeyLayer[][]? each key's layers
---@field stated number? the scale, if the user or the cache gave it
---@field fitted number? the scale, once it has been fitted
---@field package memo table<string, any>
local Interval = {}
Interval.__index = Interval

local function once(name, compute)
  return function(self)
    self.memo[name] = self.memo[name] or { compute(self) }
    return unpack(self.memo[name], 1, 2)
  end
end

---@param first neap.Key
---@param second neap.Key
---@param settings neap.RetimeSettings
---@param velocities neap.KeyLayer[][] each key's velocity, where it has one
---@param scale number? world units moved from key to key, for each unit of velocity
---@return neap.Interval
function intervals.new(first, second, settings, velocities, scale)
  local self = { keys = { first, second }, settings = settings, stated = scale, memo = {} }
  for i = 1, 2 do
    local squares = 0
    for _, layer in ipairs(velocities[i] or {}) do
      squares = squares + layer.summary.squares
    end
    self.velocity = squares > 0 and { self.velocity and self.velocity[1] or velocities[i], velocities[i] }
      or self.velocity
  end
  return setmetatable(self, Interval)
end

local function is_match(layer, other)
  local background = other and other.volume and native.background(other.volume)
  return background and #background == #native.background(layer.volume)
end

---A layer in both keys. One that a key lacks is empty there. Nil if it cannot be interpolated.
---@param id string
---@return neap.KeyLayer[]?
function Interval:pair(id)
  local pair = { self.keys[1].by_id[id], self.keys[2].by_id[id] }
  local present = pair[1] or pair[2]
  if not present.volume or pair[1] and pair[2] and not is_match(pair[1], pair[2]) then
    return nil
  elseif not (pair[1] and pair[2]) then
    local nothing = native.prune(present.volume, math.huge)
    pair[pair[1] and 2 or 1] = tree.merge(present, { volume = nothing, summary = nothing:summary(), variation = 0 })
  end
  return pair
end

---The ids of the layers that show the motion, the best first.
---@return string[]
function Interval:guiding_ids()
  local ranks = {}
  for _, key in ipairs(self.keys) do
    local velocity = keys.velocity_ids(key, self.settings.velocity)
    for _, layer in ipairs(key.layers) do
      ranks[layer.id] = not velocity[layer.id] and self:pair(layer.id) and keys.rank(layer) or ranks[layer.id]
    end
  end
  local ids = tree.keys(ranks)
  table.sort(ids, function(a, b)
    return ranks[a] < ranks[b] or ranks[a] == ranks[b] and a < b
  end)
  while #ids > 1 and ranks[ids[#ids]] > keys.LAST_VISIBLE do
    ids[#ids] = nil
  end
  return ids
end

---Each key's smoke and fire as one scalar of about 1, on one placement, at ever coarser levels.
Interval.pyramid = once("pyramid", function(self)
  local ids, guides = self:guiding_ids(), {}
  local main = ids[1] and self:pair(ids[1]) or {}
  for _, id in ipairs(ids) do
    local pair = self:pair(id)
    local a, b = pair[1].summary, pair[2].summary
    local knee = 2 * math.sqrt((a.squares + b.squares) / math.max(1, a.voxels + b.voxels))
    local weight = 2 * (pair[1].name == main[1].name and 1 or MINOR_WEIGHT)
    for i, layer in ipairs(pair) do
      local where = native.cover(native.placement(main[1].volume), { { layer.volume } }, 1)
      local part = native.compress(native.warp(layer.volume, where), knee)
      guides[i] = native.combine(part, weight, guides[i], 1)
    end
  end
  return ids[1] and flow.pyramid(native.prune(guides[1], 0), native.prune(guides[2], 0))
end)

---Each key's velocity around its smoke and its own voxels, at half the smoke's resolution.
Interval.coarse_velocities = once("coarse", function(self)
  local pyramid, velocities = self:pyramid(), {}
  for i, layers in ipairs(self.velocity) do
    local where = native.cover(native.placement(pyramid[2][i]), { { pyramid[2][i] }, { layers[1].volume } }, 1)
    velocities[i] = volumes.extended(keys.velocity_parts(layers), where)
  end
  return velocities
end)

---World units moved from key to key for each unit of velocity, or nil if there is nothing to move or to move it by.
Interval.scale = once("scale", function(self)
  if not (self.velocity and self:pyramid()) then
    return nil
  elseif not self.stated then
    self.fitted = fit.scale(self:pyramid(), self:coarse_velocities())
    return self.fitted
  end
  for _, velocity in ipairs(self:coarse_velocities()) do
    local summary, voxel = velocity:summary(), native.voxel_size(native.placement(velocity)) / 2
    local travel = self.stated * math.sqrt(summary.squares / math.max(1, summary.voxels)) / voxel
    local format = "the velocity's scale cannot be right: smoke would move %.0f voxels from frame %d to frame %d"
    errors.check(travel <= MOST_TRAVEL, format, travel, self.keys[1].number, self.keys[2].number)
  end
  return self.stated
end)

---Each key's velocity at its own active voxels.
Interval.own_velocities = once("own", function(self)
  local velocities = {}
  for i, layers in ipairs(self.velocity) do
    velocities[i] = volumes.extended(keys.velocity_parts(layers), layers[1].volume):resample(layers[1].volume)
  end
  return velocities
end)

---Each key's velocity, extended over all that the smoke may pass; and the scale.
Interval.swept_velocities = once("swept", function(self)
  local scale = self:scale()
  if not scale then
    return nil
  end
  local guides, coarse, velocities = self:pyramid()[1], self:coarse_velocities(), {}
  local parts = { { guides[1], coarse[1], scale }, { guides[2], coarse[2], -scale } }
  local where = native.cover(native.placement(guides[1]), parts, 3)
  for i, layers in ipairs(self.velocity) do
    velocities[i] = volumes.extended(keys.velocity_parts(layers), where)
  end
  return velocities, scale
end)

---The paths along which the keys meet, or nil if either has no smoke.
Interval.paths = once("paths", function(self)
  local pyramid = self:pyramid()
  if not pyramid or pyramid[1][1]:summary().voxels == 0 or pyramid[1][2]:summary().voxels == 0 then
    return nil
  end
  local scale = self:scale()
  -- Smoke lags behind a solver's own velocity, since the solver's advection is not exact either.
  if scale and self.stated and not self.settings.velocity_scale then
    scale = fit.scale(pyramid, self:coarse_velocities(), self.stated)
  end
  return flow.paths(pyramid, scale and scale > 0 and { velocities = self:coarse_velocities(), scale = scale } or nil)
end)

local function is_constant(pair)
  local first, second = pair[1], pair[2]
  return first.summary.squares == second.summary.squares
    and native.mismatch(first.volume, second.volume) == 0
    and native.mismatch(second.volume, first.volume) == 0
end

---The corners of a domain. Its outermost cells are walls, where it has any, unless a key has something in them.
local function box_of(pair, nearest)
  if not (nearest.box and nearest.has_walls) then
    return unpack(nearest.box or {})
  end
  local low, high = { unpack(nearest.box[1]) }, { unpack(nearest.box[2]) }
  for axis = 1, 3 do
    local is_low_used, is_high_used = false, false
    for _, layer in ipairs(pair) do
      local summary, box = layer.summary, layer.box or nearest.box
      is_low_used = is_low_used or summary.min and summary.min[axis] <= box[1][axis]
      is_high_used = is_high_used or summary.max and summary.max[axis] >= box[2][axis]
    end
    low[axis], high[axis] = low[axis] + (is_low_used and 0 or 1), high[axis] - (is_high_used and 0 or 1)
  end
  return low, high
end

---The frame at a time from 0 to 1, as a function from a layer's id to its volume. That is placed as in the nearest
---key that has the layer, and is nil if the layer should be taken from that key as it is.
---@param time number
---@param method string?
---@return fun(id: string): neap.Volume?
function Interval:at(time, method)
  local tween = methods[method or self.settings.method](self, time)
  return function(id)
    local pair = self:pair(id)
    if not pair or is_constant(pair) then
      return nil
    end
    local nearest = pair[time <= 0.5 and 1 or 2]
    -- Blender's level sets fill their domain, and have no band.
    local is_band = nearest.class == "level set" and native.background(nearest.volume)[1] > 0
    return tween(pair, native.placement(nearest.volume), function(volume)
      return native.prune(volume, 0, is_band, box_of(pair, nearest))
    end)
  end
end

return intervals
