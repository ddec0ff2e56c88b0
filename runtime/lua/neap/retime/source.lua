-- What every input has in common: keys that are read when needed, the intervals between them, and what the user is
-- told about them.

local errors = require "neap.errors"
local intervals = require "neap.retime.interval"
local keys = require "neap.retime.key"
local native = require "neap.native.volume"
local progress = require "neap.progress"
local text = require "neap.text"
local tree = require "neap.tree"

local sources = {}

---An input. Its kind supplies `read`, and may supply `release` and `relate`.
---@class neap.RetimeSource
---@field range neap.Range
---@field up "y"|"z"
---@field settings neap.RetimeSettings
---@field read fun(self: any, number: integer): neap.Key
---@field release (fun(self: any, key: neap.Key))?
---@field package velocity_name string?
---@field package held table<integer, neap.Key>
---@field package current neap.Interval?
---@field package said table<string, boolean>
---@field package fitted number[][] for each interval: the scale for one frame, and the same in voxels
local Source = {}
Source.__index = Source

---The methods of a kind of input.
---@return table
function sources.kind()
  local kind = setmetatable({}, Source)
  kind.__index = kind
  return kind
end

---@generic T
---@param kind T
---@param fields table
---@return T
function sources.new(kind, fields)
  return setmetatable(tree.merge(fields, { held = {}, said = {}, fitted = {} }), kind)
end

---Says something on standard error, the first time only.
---@param topic string
---@param format string
---@param ... any
function Source:note(topic, format, ...)
  if not self.said[topic] then
    self.said[topic] = true
    progress.say("%s", text.printable(format:format(...)))
  end
end

---These keys. Any other is let go.
---@param numbers integer[]
---@return neap.Key[]
function Source:keys(numbers)
  local wanted, found = {}, {}
  for _, number in ipairs(numbers) do
    wanted[number] = true
  end
  for number, key in pairs(self.held) do
    if not wanted[number] then
      self.held[number], self.current = nil, nil
      if self.release then
        self:release(key)
      end
    end
  end
  for i, number in ipairs(numbers) do
    self.held[number] = self.held[number] or self:read(number)
    found[i] = self.held[number]
  end
  return found
end

---The second key as it lies beside the first; and, if the input says so, the world units moved between them for each
---unit of velocity, with where that comes from.
---@param _first neap.Key
---@param second neap.Key
---@return neap.Key second
---@return number? scale
---@return string? origin
function Source.relate(_, _first, second)
  return second
end

---@param key neap.Key
---@return neap.KeyLayer[]?
function Source:velocity(key)
  return keys.velocity(key, self.settings.velocity)
end

---Raises unless a key has the velocity that the user named.
---@param key neap.Key
---@param refuse fun(format: string, ...: any)
function Source:check_velocity(key, refuse)
  local name, names = self.settings.velocity, {}
  for i, layer in ipairs(key.layers) do
    names[i] = text.printable(layer.name)
  end
  if name and name ~= "none" and not self:velocity(key) then
    local hint = key.by_id[name] and "(that grid holds no vectors)" or errors.suggestion(name, names)
    refuse("frame %d has no velocity '%s' %s", key.number, name, hint)
  end
end

local function in_voxels(interval, scale)
  return scale / native.voxel_size(native.placement(interval:pyramid()[1][1]))
end

local SCALE = "velocity '%s': scale %s, so a speed of 1 moves %s voxels an input frame (%s)"

local function announce(self, interval, frames, origin)
  local method, scale = self.settings.method, interval:scale()
  -- A simulation's first frames may have a velocity that is still zero.
  if not interval:pyramid() or not scale and self.settings.velocity ~= "none" and self:velocity(interval.keys[1]) then
    return
  elseif not scale then
    local instead = method == "flow" and "the motion is found from the smoke alone" or "the frames are cross-faded"
    return self:note("no velocity", "no velocity at frame %d: %s", interval.keys[1].number, instead)
  end
  local name, layers = interval.velocity[1][1].name, interval.velocity[1]
  self.velocity_name = #layers == 3 and name:gsub("[._]?.$", "") or name
  if origin then
    local each = scale / frames
    self:note(
      origin,
      SCALE,
      self.velocity_name,
      text.rounded(each, 4),
      text.rounded(in_voxels(interval, each), 4),
      origin
    )
  elseif scale > 0 then
    self.fitted[#self.fitted + 1] = { scale / frames, in_voxels(interval, scale / frames) }
  end
end

---@param numbers integer[] of two keys, and of any others to keep at hand
---@return neap.Interval
function Source:interval(numbers)
  local first, second = unpack(self:keys(numbers))
  local current, settings = self.current, self.settings
  if current and current.keys[1].number == first.number and current.keys[2].number == second.number then
    return current
  end
  local frames, related, scale, origin = second.number - first.number, self:relate(first, second)
  if settings.velocity_scale then
    scale, origin = settings.velocity_scale * frames, "as given"
  end
  -- No velocity leads from a cycle's end to its start.
  local velocities = settings.velocity ~= "none" and frames > 0 and { self:velocity(first), self:velocity(related) }
  local interval = intervals.new(first, related, settings, velocities or {}, scale)
  if settings.method ~= "nearest" and settings.method ~= "blend" and frames > 0 then
    announce(self, interval, frames, scale and origin)
  end
  self.current = interval
  return interval
end

---Lets all keys go, and says what scale was fitted.
function Source:close()
  local fitted = self.fitted
  self:keys {}
  table.sort(fitted, function(a, b)
    return a[1] < b[1]
  end)
  if #fitted > 0 then
    local median, least, most = fitted[math.ceil(#fitted / 2)], fitted[1][1], fitted[#fitted][1]
    local spread = #fitted > 1 and ("; the median of %.3g to %.3g"):format(least, most) or ""
    local scale, voxels = text.rounded(median[1], 3), text.rounded(median[2], 3)
    self:note("fitted", SCALE, self.velocity_name, scale, voxels, "fitted to the smoke" .. spread)
  end
end

return sources
