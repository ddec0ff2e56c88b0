-- A key: an input frame, as layers. Their names say which are the smoke and which the velocity.

local native = require "neap.native.volume"
local volumes = require "neap.volume"

local keys = {}

---@class neap.KeyLayer
---@field name string
---@field id string? the name, and a number too for a second layer of that name
---@field volume neap.Volume? absent if it cannot be interpolated
---@field class string?
---@field box integer[][]? the lowest and highest voxel of a simulation's domain
---@field has_walls boolean? whether the box's outermost cells may be solid
---@field summary neap.VolumeSummary?

---@class neap.Key
---@field number integer
---@field layers neap.KeyLayer[]
---@field by_id table<string, neap.KeyLayer>

---@param number integer
---@param layers neap.KeyLayer[]
---@return neap.Key
function keys.new(number, layers)
  local by_id, counts = {}, {}
  for _, layer in ipairs(layers) do
    counts[layer.name] = (counts[layer.name] or 0) + 1
    layer.id = layer.name .. (counts[layer.name] > 1 and "\0" .. counts[layer.name] or "")
    layer.summary = layer.volume and native.summary(layer.volume)
    by_id[layer.id] = layer
  end
  return { number = number, layers = layers, by_id = by_id }
end

local VELOCITIES = { "velocity", "vel", "v" }

local function channels(layer)
  return layer.volume and #native.background(layer.volume) or 0
end

local function velocity_named(key, name)
  local whole, split = nil, {}
  for i = #key.layers, 1, -1 do
    local layer = key.layers[i]
    local stem, axis = layer.name:lower():match "^(.-)[._]?([xyz])$"
    if layer.name:lower() == name:lower() and channels(layer) == 3 then
      whole = layer
    elseif stem == name:lower() and channels(layer) == 1 then
      split[("xyz"):find(axis)] = layer
    end
  end
  return whole and { whole } or split[1] and split[2] and split[3] and split or nil
end

---The velocity's layers: one of vectors, or three of components.
---@param key neap.Key
---@param name string? if absent, the usual ones are tried
---@return neap.KeyLayer[]?
function keys.velocity(key, name)
  for _, candidate in ipairs(name and { name } or VELOCITIES) do
    local found = velocity_named(key, candidate)
    if found then
      return found
    end
  end
end

---The ids of every layer that is a velocity by a usual name, or by this one.
---@param key neap.Key
---@param name string?
---@return table<string, boolean>
function keys.velocity_ids(key, name)
  local ids = {}
  for _, candidate in ipairs { name or VELOCITIES[1], unpack(VELOCITIES) } do
    for _, layer in ipairs(velocity_named(key, candidate) or {}) do
      ids[layer.id] = true
    end
  end
  return ids
end

---A velocity's layers as volumes whose samples lie at their voxels' centres.
---@param layers neap.KeyLayer[]
---@return neap.Volume[]
function keys.velocity_parts(layers)
  if #layers == 3 then
    return { layers[1].volume, layers[2].volume, layers[3].volume }
  end
  return layers[1].class == "staggered" and volumes.components(layers[1].volume) or { layers[1].volume }
end

---Whether a layer is an amount of something: a scalar that is zero far away, and nowhere much below.
---@param layer neap.KeyLayer
---@return boolean
function keys.is_amount(layer)
  return channels(layer) == 1
    and layer.class ~= "level set"
    and native.background(layer.volume)[1] == 0
    and layer.summary.least >= -0.05 * layer.summary.greatest
end

-- What shows the motion best comes first.
local VISIBLE = { "^dens", "^smoke", "^soot", "^flame", "^fire", "^heat", "^burn", "^temp", "^fuel" }

---How well a layer shows the motion: the lower the better, and nil if it does not.
---@param layer neap.KeyLayer
---@return integer?
function keys.rank(layer)
  local name = layer.name:lower()
  if
    channels(layer) ~= 1
    or layer.summary.squares == 0
    or layer.summary.voxels == 0
    or name:find "_inflow$"
    or name:find "_in$"
  then
    return nil
  end
  for rank, pattern in ipairs(VISIBLE) do
    if name:find(pattern) then
      return rank
    end
  end
  return name ~= "shadow" and #VISIBLE + (keys.is_amount(layer) and 1 or 2) or nil
end

keys.LAST_VISIBLE = #VISIBLE

return keys
