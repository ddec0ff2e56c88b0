-- What is to be drawn, as frames of named arrays: a dataset's sequence, or states, fields or tensors.

local dataset = require "neap.dataset"
local errors = require "neap.errors"
local field = require "neap.field"
local native = require "neap.native.render"
local particles = require "neap.particles"
local states = require "neap.state"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local footage = {}

---@class neap.Footage
---@field count integer of frames
---@field dx number
---@field shape integer[]? of a scalar field; empty for clouds, and nil if there is nothing to draw
---@field names string[] of what can be drawn, in order
---@field is_nameless boolean? whether its one field came without a name
---@field numbers integer[]? the frames' own, if they do not count from 1
---@field is_unitless boolean?
---@field heat string? the field that fire glows by, if not the temperature
---@field time fun(frame: integer): number?
---@field particles (fun(frame: integer, name: string?): any)? a set, by default `particles`, if it has that
---@field sky (fun(frame: integer): neap.Sky)? if it is of clouds
---@field package on_faces boolean
---@field package stored table<string, boolean>
---@field package fetch fun(name: string, frame: integer): neap.Tensor
local Footage = {}
Footage.__index = Footage

---@param shape integer[]
---@return integer[]? cells if it is a velocity's
local function cells_of_vector(shape)
  return (#shape == 3 or #shape == 4) and shape[#shape] == #shape - 1 and { unpack(shape, 1, #shape - 1) } or nil
end

---Completes footage, given the shapes of a frame's arrays. Those that are drawn have the velocity's cells, or else
---those of the density or of the first other field.
---@param self table
---@param shapes table<string, integer[]>
---@param is_field fun(name: string): any
---@return neap.Footage
function footage.new(self, shapes, is_field)
  self.stored, self.names = {}, {}
  self.shape = shapes.velocity and cells_of_vector(shapes.velocity)
  if self.shape then
    self.stored.velocity, self.names = true, { "speed", "vorticity" }
  end
  for _, name in ipairs { "density", unpack(tree.keys(shapes)) } do
    local shape = shapes[name]
    if not self.shape and shape and (#shape == 2 or #shape == 3) and (name == "density" or is_field(name)) then
      self.shape = shape
    end
  end
  for name, shape in pairs(shapes) do
    local is_derived = self.stored.velocity and (name == "speed" or name == "vorticity")
    if self.shape and table.concat(shape, "x") == table.concat(self.shape, "x") and not is_derived then
      self.stored[name], self.names[#self.names + 1] = true, name
    end
  end
  table.sort(self.names)
  self.shape = self.shape or self.sky and {}
  return setmetatable(self, Footage)
end

---@param data neap.Dataset
---@param sequence integer
---@return neap.Footage
local function of_dataset(data, sequence)
  local times, shapes = data:time(), {}
  local self = { count = data.frames, dx = data.dx or 1, on_faces = data.location == "face" }
  function self.time(frame)
    return times and times[frame] or data.dt and data.dt * (frame - 1)
  end
  function self.fetch(name, frame)
    return data:read(name, sequence, frame, frame):select(1, 1)
  end
  local sets = data.source.sets or {}
  self.particles = sets.particles
    and function(frame, name)
      return sets[name or "particles"] and data:particles(sequence, frame, name)
    end
  self.sky = sets.particles
      and data:has "sky/tile"
      and function(frame)
        return require("neap.clouds.sky").of_frame(data, sequence, frame)
      end
    or nil
  for _, name in ipairs(data.names) do
    shapes[name] = data:shape(name)
  end
  return footage.new(self, shapes, function()
    return data.dx or data.units and not data:has "velocity"
  end)
end

---A field or a tensor alone is a velocity if it looks like one.
local function entries_of(given)
  if field.is_field(given) then
    return { [given.vector and "velocity" or "density"] = given }
  elseif tensor.is_tensor(given) then
    return { [cells_of_vector(given:shape()) and "velocity" or "density"] = given }
  elseif not (states.is_state(given) or type(given) == "table" and not getmetatable(given)) then
    local message = "neap.render: needs a state, a field, a tensor, a list of those, or a dataset, but got %s"
    errors.raise(message, errors.describe(given))
  end
  return given
end

---@param list any[]
---@param unstored table<string, boolean> entries that are not worth deriving
---@return neap.Footage
local function of_list(list, unstored)
  local first, shapes, self = entries_of(list[1]), {}, { count = #list, dx = 1 }
  function self.time(frame)
    local time = entries_of(list[frame]).time
    return type(time) == "number" and time or nil
  end
  function self.fetch(name, frame)
    local value = entries_of(list[frame])[name]
    value = field.is_field(value) and value:tensor() or value
    errors.check(tensor.is_tensor(value), "neap.render: frame %d has no '%s', which the first has", frame, name)
    return value:detach():to "float32"
  end
  for _, name in ipairs(states.is_state(first) and states.names(first) or tree.keys(first)) do
    local value = not unstored[name] and first[name]
    if field.is_field(value) or tensor.is_tensor(value) then
      shapes[name] = self.fetch(name, 1):shape()
      self.dx = field.is_field(value) and value.dx or self.dx
    end
  end
  self.particles = particles.is_set(first.particles)
      and function(frame, name)
        return list[frame][name or "particles"]
      end
    or nil
  self.sky = self.particles
      and states.is_state(first.sky)
      and function(frame)
        return require("neap.clouds.sky").of_state("neap.render", list[frame])
      end
    or nil
  self.is_nameless = first ~= list[1]
  self.on_faces = field.is_field(first.velocity) and first.velocity.location == "face"
  return footage.new(self, shapes, function(name)
    return field.is_field(first[name]) or not states.is_state(first)
  end)
end

---@param source any a dataset; or a state, a field, a tensor, a table of named ones, or a list of any of those
---@param sequence integer? of a dataset
---@return neap.Footage
function footage.of(source, sequence)
  if dataset.is_dataset(source) then
    return of_dataset(source, sequence or 1)
  end
  local is_list = type(source) == "table" and not getmetatable(source) and #source > 0
  local list = is_list and source or { source }
  return of_list(list, { vorticity = entries_of(list[1]).velocity ~= nil })
end

---@param name string
---@return boolean
function Footage:has(name)
  return self.stored[name] or self.stored.velocity and (name == "speed" or name == "vorticity") or false
end

---A scalar field, or the velocity at cell centres.
---@param name string
---@param frame integer
---@return neap.Tensor
function Footage:read(name, frame)
  if self.stored[name] then
    local values = self.fetch(name, frame)
    return name == "velocity" and self.on_faces and native.centre(values) or values
  end
  local velocity = self:read("velocity", frame)
  return name == "vorticity" and native.vorticity(velocity, self.dx) or (velocity * velocity):sum(-1):sqrt()
end

-- For the plane across each axis: its place in a frame, and the components that point right and up in the picture.
local PLANES = { x = { 3, { 3, 2 } }, y = { 2, { 1, 3 } }, z = { 1, { 1, 2 } } }

---The footage of a plane through a volume. The vorticity is then its component towards the viewer.
---@param axis "x"|"y"|"z"
---@param share number of the way along the axis
---@return neap.Footage
function Footage:slice(axis, share)
  local place, components = unpack(PLANES[axis])
  local size = self.shape[place]
  local at = math.min(math.max(share * size + 0.5, 1), size)
  local below, slice = math.floor(at), tree.merge(self)
  local function cut(values)
    local plane = values:select(place, below) * (1 - at % 1) + values:select(place, math.ceil(at)) * (at % 1)
    return axis == "x" and plane:transpose(1, 2) or plane
  end
  function slice.fetch(name, frame)
    local plane = cut(self:read(name, frame))
    return name == "velocity" and plane:take(3, components) or plane
  end
  local z, y, x = unpack(self.shape)
  slice.shape, slice.on_faces = ({ x = { y, z }, y = { z, x }, z = { y, x } })[axis], false
  slice.stored = tree.merge(self.stored, { speed = self.stored.velocity })
  return setmetatable(slice, Footage)
end

return footage
