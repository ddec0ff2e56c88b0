-- A sequence of VDB files, as an input.

local blender = require "neap.retime.blender"
local errors = require "neap.errors"
local files = require "neap.native.vdb"
local keys = require "neap.retime.key"
local native = require "neap.native.volume"
local sources = require "neap.retime.source"
local system = require "neap.native.system"
local tree = require "neap.tree"
local vdb = require "neap.vdb"
local volumes = require "neap.volume"
local zlib = require "neap.native.zlib"

local caches = {}

---@class neap.CacheLayer: neap.KeyLayer, neap.VdbGrid
---@field index integer in its file

---@class neap.CacheKey: neap.Key
---@field layers neap.CacheLayer[]
---@field file neap.VdbFile
---@field config neap.BlenderConfig?
---@field cell number? the size of Blender's cells
---@field resolution integer[]? of Blender's box
---@field simulation neap.CacheKey? the one that has the velocity for this noise

---@class neap.Cache: neap.RetimeSource
---@field sequence neap.Sequence
---@field package checksums table<string, string>
local Cache = sources.kind()

---@param sequence neap.Sequence
---@param settings neap.RetimeSettings
---@return neap.Cache
function caches.open(sequence, settings)
  local self = sources.new(Cache, { sequence = sequence, range = sequence, settings = settings, checksums = {} })
  if sequence.step > 1 then
    self:note("step", "the input has one frame in every %d; those between are made too", sequence.step)
  end
  return self
end

---The files that a key is read from: its frame first.
---@param number integer
---@return string[]
function Cache:paths(number)
  local path = self.sequence.files[number]
    or errors.raise("%s: the frame is missing", self.sequence.pattern:path(number))
  local paths, config = { path, (blender.data_path(path, number)) }, blender.config_path(path, number)
  paths[#paths + 1] = system.kind(config) == "file" and config or nil
  return paths
end

---Changes whenever the contents of a key's files do.
---@param number integer
---@return string
function Cache:fingerprint(number)
  local parts = {}
  for i, path in ipairs(self:paths(number)) do
    local kind, bytes = system.kind(path)
    errors.check(kind == "file", "%s: %s", path, kind and "is not a file" or "the frame is missing")
    self.checksums[path] = self.checksums[path] or ("%.0f:%08x"):format(bytes, zlib.checksum(path))
    parts[i] = self.checksums[path]
  end
  return table.concat(parts, "+")
end

local function config_of(self, path, number)
  path = blender.config_path(path, number)
  local ok, config = errors.try(blender.read_config, path)
  if not ok and system.kind(path) then
    self:note(path, "%s; going on without it", config)
  end
  return ok and config or nil
end

---Puts a layer where Blender meant it, and keeps it inside Blender's box.
local function place(self, key, layer)
  local resolution = blender.resolution(layer)
  if not (resolution and layer.volume) then
    return
  end
  key.resolution, layer.box = resolution, { { 0, 0, 0 }, { resolution[1] - 1, resolution[2] - 1, resolution[3] - 1 } }
  layer.has_walls = true
  local placement, cell = nil, nil
  if key.config then
    placement, cell = blender.placement(layer, key.config)
  end
  if placement then
    layer.volume, key.cell = native.placed(layer.volume, placement), cell
  elseif key.config then
    self:note("config", "frame %d: Blender's config file is of another size, and is not used", key.number)
    key.config = nil
  end
end

local function read_key(self, path, number)
  local file = files.read(path)
  local key, layers = { file = file, number = number }, vdb.grids(file, path) --[[@as neap.CacheLayer[] ]]
  key.config = layers[1] and blender.resolution(layers[1]) and config_of(self, path, number) or nil
  for index, layer in ipairs(layers) do
    layer.index = index
    place(self, key, layer)
  end
  return tree.merge(key, keys.new(number, layers))
end

---@param number integer
---@return neap.CacheKey
function Cache:read(number)
  local path = self:paths(number)[1]
  local key, data = read_key(self, path, number), blender.data_path(path, number)
  if data and not keys.velocity(key, self.settings.velocity) then
    key.simulation = read_key(self, data, number)
    key.simulation.file:close()
  end
  if key.config and not tree.equal_lists(key.config.resolution, key.config.domain) then
    self:note(
      "adaptive",
      "Blender's adaptive domain: the frames are lined up by the config files, not their transforms"
    )
  end
  self.up = (key.resolution or (key.file:metadata().creator or ""):find "^Blender") and "z" or "y"
  return key
end

---@param key neap.CacheKey
function Cache.release(_, key)
  key.file:close()
end

---@param key neap.Key|neap.CacheKey
---@return neap.KeyLayer[]?
function Cache:velocity(key)
  return keys.velocity(key.simulation or key, self.settings.velocity)
end

local function best_guide(key)
  local best, least = nil, math.huge
  for _, layer in ipairs(key.layers) do
    local rank = keys.rank(layer) or math.huge
    best, least = rank < least and layer or best, math.min(rank, least)
  end
  return best
end

---An adaptive domain that lacks its config files has to be lined up by its smoke.
local function lined_up(self, first, second)
  self:note("lined up", "Blender's adaptive domain, without its config files: the frames are lined up by their smoke")
  local guide, growth, layers = best_guide(first), {}, {}
  local other = guide and second.by_id[guide.id]
  for axis = 1, 3 do
    growth[axis] = second.resolution[axis] - first.resolution[axis]
  end
  local corner = other and other.volume and blender.guess_corner(guide.volume, other.volume, growth) or { 0, 0, 0 }
  local model = guide or first.layers[1]
  local placement = volumes.shifted(model.volume and native.placement(model.volume) or model.placement, corner)
  for i, layer in ipairs(second.layers) do
    layers[i] = tree.merge(layer, { volume = layer.volume and native.placed(layer.volume, placement) })
  end
  return tree.merge(second, keys.new(second.number, layers), { simulation = false })
end

---@param first neap.CacheKey
---@param second neap.CacheKey
---@return neap.Key second
---@return number? scale
---@return string? origin
function Cache:relate(first, second)
  if first.config and second.config then
    local time = second.config.time - first.config.time
    return second, time > 0 and first.cell and time * first.cell or nil, "from Blender's config files"
  elseif first.resolution and second.resolution and not tree.equal_lists(first.resolution, second.resolution) then
    return lined_up(self, first, second)
  end
  local seconds = tonumber(first.file:metadata()[vdb.FRAME_SECONDS] or "") or 0
  local is_known = seconds > 0 and seconds < math.huge and second.number > first.number
  return second, is_known and seconds * (second.number - first.number) or nil, "from the files' metadata"
end

return caches
