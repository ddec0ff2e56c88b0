-- VDB files as footage. All frames are read once beforehand, to find the box that holds them.

local caches = require "neap.retime.cache"
local errors = require "neap.errors"
local footages = require "neap.render.footage"
local keys = require "neap.retime.key"
local native = require "neap.native.volume"
local progress = require "neap.progress"
local sequence = require "neap.sequence"
local stages = require "neap.render.stage"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local volumes = require "neap.volume"

local cache_footage = {}

local STAGE_VOXELS = 2 ^ 24

-- A cache's temperature has no known unit, so fire is drawn from its flame, as if the fiercest were this hot.
local FLAME_KELVIN = 1700

local function chosen_numbers(found, frames)
  local numbers, chosen = tree.keys(found.files), {}
  local ends = { numbers[1], numbers[#numbers] }
  for i, given in ipairs(frames or {}) do
    ends[i] = not found.files[given] and given < 0 and numbers[#numbers + 1 + given] or given
    local format = "neap.render: there is no frame %g (they run from %d to %d)"
    errors.check(found.files[ends[i]], format, given, numbers[1], numbers[#numbers])
  end
  errors.check(ends[1] <= ends[2], "neap.render: the first frame, %d, comes after the last, %d", ends[1], ends[2])
  for _, number in ipairs(numbers) do
    chosen[#chosen + 1] = number >= ends[1] and number <= ends[2] and number or nil
  end
  return chosen
end

---The stage, each grid's greatest value, and the name of the velocity.
local function survey(cache, numbers, field)
  local stage, peaks, velocity = nil, {}, nil
  for i in progress.range(#numbers, "reading") do
    local key = cache:keys({ numbers[i] })[1]
    local moving, shown = keys.velocity_ids(key), {}
    stage, velocity = stage or stages.new(cache.up, STAGE_VOXELS), velocity or cache:velocity(key) and true
    for _, layer in ipairs(key.layers) do
      if layer.volume and not moving[layer.id] then
        peaks[layer.name] = math.max(peaks[layer.name] or 0, layer.summary.greatest)
        local is_smoke = (keys.rank(layer) or math.huge) <= keys.LAST_VISIBLE
        shown[#shown + 1] = (is_smoke or layer.name == field) and layer or nil
      end
    end
    for _, layer in ipairs(shown[1] and shown or key.layers) do
      if layer.volume and (shown[1] or layer.name ~= "shadow") then
        stage:include(layer.volume)
      end
    end
  end
  return stage, peaks, velocity
end

local function first_like(peaks, pattern)
  for _, name in ipairs(tree.keys(peaks)) do
    if name:lower():find(pattern) and peaks[name] > 0 then
      return name
    end
  end
end

---All grids of one name together, less their backgrounds; for vectors, their lengths.
local function scalar_of(stage, key, name)
  local total = stage:blank()
  for _, layer in ipairs(key.layers) do
    if layer.name == name and layer.volume then
      local values = stage:tensor(layer.volume) - tensor.tensor(native.background(layer.volume))
      total = total + (values:rank() == 4 and (values * values):sum(4):sqrt() or values)
    end
  end
  return total
end

local function velocity_of(stage, layers)
  if not layers then
    return stage:blank(3)
  end
  local own = layers[1].volume
  return stage:vectors(volumes.extended(keys.velocity_parts(layers), own):resample(own))
end

---@param path string one file, or a pattern
---@param frames integer[]? the first and last, by their numbers, or from -1 at the end
---@param field string?
---@return neap.Footage
function cache_footage.open(path, frames, field)
  local cache = caches.open(sequence.of(path), { method = "nearest" })
  local numbers = chosen_numbers(cache.sequence, frames)
  local stage, peaks, has_velocity = survey(cache, numbers, field)
  errors.check(next(peaks) or has_velocity, "%s: there is nothing to draw: no grid holds real numbers", path)
  if not stage.placement then
    stage:include(volumes.new(tensor.ones { 1, 1, 1 }))
  end
  local aliases = { density = first_like(peaks, "^dens"), flame = first_like(peaks, "^flame") }
  local self = { count = #numbers, numbers = numbers, dx = stage.placement[1], is_unitless = true }
  self.time, self.heat = function() end, aliases.flame and "glow"
  function self.fetch(name, frame)
    local key = cache:keys({ numbers[frame] })[1]
    if name == "velocity" then
      return velocity_of(stage, cache:velocity(key))
    elseif aliases.flame and (name == "glow" or name == "flame") then
      local flame = (scalar_of(stage, key, aliases.flame) / peaks[aliases.flame]):relu()
      return name == "glow" and flame:sqrt() * FLAME_KELVIN or flame
    end
    return scalar_of(stage, key, aliases[name] or name)
  end
  local shapes = { velocity = has_velocity and stage:blank(3):shape() }
  for name in pairs(tree.merge(peaks, aliases, { glow = self.heat })) do
    shapes[name] = shapes[name] or stage:blank():shape()
  end
  return footages.new(self, shapes, function()
    return true
  end)
end

return cache_footage
