-- Retiming one of Neap's own datasets, such as a run's frames.h5, into another. Its frames count from 0.
--
-- Fields at cell centres are retimed as a cache's grids are. The velocity is blended in place, which keeps it free of
-- divergence and true to its walls; so is whatever is no field.

local dataset = require "neap.dataset"
local disk = require "neap.disk"
local errors = require "neap.errors"
local json = require "neap.json"
local keys = require "neap.retime.key"
local native = require "neap.native.volume"
local progress = require "neap.progress"
local sources = require "neap.retime.source"
local system = require "neap.native.system"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local volumes = require "neap.volume"
local writer = require "neap.writer"
local zlib = require "neap.native.zlib"

local frames = {}

---@class neap.FramesSource: neap.RetimeSource
---@field data neap.Dataset
---@field sequence integer
---@field cells integer[] in a frame's order
local Frames = sources.kind()

---@param path string
---@param settings neap.RetimeSettings
---@return neap.FramesSource
function frames.open(path, settings)
  local data = dataset.open(path)
  local cells = data:has "velocity" and data:shape "velocity" or {}
  table.remove(cells)
  errors.check(#cells == 2 or #cells == 3, "%s: has no field of 2 or 3 axes to retime", path)
  local range = { first = 0, last = data.frames - 1, step = 1 }
  return sources.new(Frames, { data = data, sequence = 1, cells = cells, range = range, settings = settings, up = "y" })
end

local function stored(self, name, number)
  return self.data:read(name, self.sequence, number + 1, number + 1):select(1, 1)
end

local function is_field(self, name)
  return name ~= "solid" and tree.equal_lists(self.data:shape(name), self.cells)
end

local function box_of(self)
  local cells = self.cells
  return { { 0, 0, 0 }, { cells[#cells] - 1, cells[#cells - 1] - 1, cells[3] and cells[1] - 1 or 7 } }
end

---@param number integer
---@return neap.Key
function Frames:read(number)
  local data, is_flat, layers = self.data, #self.cells == 2, {}
  local placement = tree.merge(volumes.placement(data.dx or 1, { 0, 0, 0 }), { flat = is_flat })
  for _, name in ipairs(data.names) do
    if name == "velocity" or is_field(self, name) then
      local values, is_velocity = stored(self, name, number), name == "velocity"
      if is_velocity and is_flat then
        values = tensor.concatenate({ values, values:slice(3, 1, 1) * 0 }, 3)
      end
      layers[#layers + 1] = {
        name = name,
        volume = native.from_tensor(values, placement, { 0, 0, 0 }, is_velocity),
        class = is_velocity and data.location == "face" and "staggered" or nil,
        box = box_of(self),
      }
    end
  end
  return keys.new(number, layers)
end

---@param first neap.Key
---@param second neap.Key
---@return neap.Key second
---@return number? scale
---@return string? origin
function Frames:relate(first, second)
  return second, self.data.dx and self.data.dt and self.data.dt * (second.number - first.number), "from the file's dt"
end

local function is_rate(name)
  return name:find "velocity$" or name == "vorticity"
end

---An array that is not carried along the flow.
local function blended(self, name, moment, is_stepped)
  if is_stepped or not moment.keys[2] then
    return stored(self, name, moment.keys[moment.share <= 0.5 and 1 or 2])
  end
  local first, second, share = stored(self, name, moment.keys[1]), stored(self, name, moment.keys[2]), moment.share
  if not (name:find "orientation$" and first:size() == 4) then
    return first + (second - first) * share
  end
  local turn = first * (1 - share) + second * ((first * second):sum():item() < 0 and -share or share)
  return turn / (turn * turn):sum():sqrt()
end

---@param out neap.Writer
---@param place integer
---@param moment neap.RetimeMoment
function Frames:write_moment(out, place, moment)
  local is_nearest = self.settings.method == "nearest"
  local volume_of = moment.keys[2] and not is_nearest and self:interval(moment.keys):at(moment.share)
  for _, name in ipairs(self.data.names) do
    local volume = volume_of and is_field(self, name) and volume_of(name)
    local values = volume and native.to_tensor(volume, unpack(box_of(self)))
      or blended(self, name, moment, is_nearest or name == "solid")
    out:write(name, self.sequence, place, is_rate(name) and values * moment.velocity or values)
  end
end

frames.blended, frames.is_rate = blended, is_rate

local function layout_of(self, moments, o)
  local data, arrays, times = self.data, {}, {}
  local dt = data.dt and data.dt * (o.fps and o.fps[1] / o.fps[2] or 1)
  for _, name in ipairs(data.names) do
    arrays[name] =
      stored(self, name, 0):to(name:find "/count$" and data.source.sets[name:sub(1, -7)] and "int64" or "float32")
  end
  for i, moment in ipairs(moments) do
    times[i] = moment.frame * (dt or 1)
  end
  local storage = data.attributes.storage or ""
  local attributes = tree.merge(data.attributes, { dt = dt })
  attributes.storage, attributes.frames_done = nil, nil
  attributes.retime = json.encode {
    input = ("%08x"):format(zlib.checksum(data.path)),
    settings = self.settings,
    timing = ("%08x"):format(zlib.checksum_of(json.encode(moments))),
  }
  return {
    sequences = data.sequences,
    frames = #moments,
    arrays = arrays,
    sets = next(data.source.sets or {}) and dataset.sets_of(data, 1, 1),
    locations = { velocity = data.location },
    time = dt and tensor.tensor(times, "float64"),
    params = data:params(),
    attributes = attributes,
    float16 = storage:find "float16" ~= nil,
    compress = storage:find "gzip" ~= nil,
    live = true,
  }
end

---@param self neap.FramesSource
---@param path string
---@param moments neap.RetimeMoment[]
---@param o neap.RetimeOptions
---@param refuse fun(format: string, ...: any)
---@return neap.RetimeResult
function frames.write(self, path, moments, o, refuse)
  system.make_folder(disk.folder_of(path))
  if system.same_file(path, self.data.path) or system.same_file(path .. ".partial", self.data.path) then
    refuse("the output %s would overwrite the input %s", path, self.data.path)
  end
  local layout, skipped = layout_of(self, moments, o), 0
  local total = layout.sequences * layout.frames
  layout.resume = errors.try(require("neap.layout").earlier, path, layout)
  writer.write(path, layout, function(out)
    skipped = out.frames_done
    local meter = progress.new("retime", total, skipped)
    for done = skipped, total - 1 do
      local sequence, place = math.floor(done / #moments) + 1, done % #moments + 1
      if sequence ~= self.sequence then
        self:keys {}
        self.sequence = sequence
      end
      self:write_moment(out, place, moments[place])
      out:advance(done + 1)
      meter:update(done + 1)
    end
    meter:finish()
  end)
  self:close()
  self.data:close()
  return { written = total - skipped, skipped = skipped }
end

return frames
