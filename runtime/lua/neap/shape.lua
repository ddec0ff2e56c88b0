-- Shapes in 2D and 3D. Each of their numbers and vectors is a constant or a `function(t, action)`.

local errors = require "neap.errors"
local geometry = require "neap.native.geometry"
local options = require "neap.options"
local world = require "neap.world"

local shape = { public = {} }

---@class neap.Shape
---@field dim integer? its number of axes, unless a function decides that
---@field place fun(t: number, action: neap.Tensor): neap.PrimitiveKind, neap.Tensor, neap.Tensor kind, centre, extent
local Shape = {}

local meta = { __name = "shape", __index = Shape }

local SPHERE = { center = { required = true }, radius = { required = true } }
local BOX = { min = { required = true }, max = { required = true } }

---@param value any
---@return boolean
function shape.is_shape(value)
  return getmetatable(value) == meta
end

---@param who string
---@param what string
---@param given any
---@param dim integer? the number of axes, if it is known
---@return neap.Varying
---@return neap.Tensor? constant
local function point(who, what, given, dim)
  return world.varying(given, function(value)
    local vector = world.vector(who, what, value, dim)
    errors.check(#vector == 2 or #vector == 3, "%s: %s must have 2 or 3 numbers, but has %d", who, what, #vector)
    return vector
  end)
end

---A disc or a ball.
---@param given { center: any, radius: any }
---@return neap.Shape
function shape.public.sphere(given)
  local who = "neap.shape.sphere"
  local o = options.read(who, given, SPHERE)
  local center, fixed_center = point(who, "'center'", o.center)
  local radius, fixed_radius = world.varying(o.radius, function(value)
    return world.scalar(who, "'radius'", value)
  end)
  if fixed_center and fixed_radius then
    geometry.check(who, #fixed_center, "sphere", fixed_center, fixed_radius)
  end
  local function place(t, action)
    return "sphere", center(t, action), radius(t, action)
  end
  return setmetatable({ dim = fixed_center and #fixed_center, place = place }, meta)
end

---A rectangle or a box along the axes, between two corners.
---@param given { min: any, max: any }
---@return neap.Shape
function shape.public.box(given)
  local who = "neap.shape.box"
  local o = options.read(who, given, BOX)
  local low, fixed_low = point(who, "'min'", o.min)
  local high, fixed_high = point(who, "'max'", o.max)
  local function place(t, action)
    local a, b = low(t, action), high(t, action)
    errors.check(#a == #b, "%s: 'min' has %d numbers, but 'max' has %d", who, #a, #b)
    return "box", (a + b) / 2, (b - a) / 2
  end
  if fixed_low and fixed_high then
    geometry.check(who, #fixed_low, place())
  end
  return setmetatable({ dim = fixed_low and #fixed_low, place = place }, meta)
end

---The same shape, moved by a vector.
---@param by any
---@return neap.Shape
function Shape:translate(by)
  local who = "shape:translate"
  errors.check(shape.is_shape(self), "%s: call it with a colon", who)
  local offset, fixed = point(who, "the vector", by, self.dim)
  local function place(t, action)
    local kind, center, extent = self.place(t, action)
    local shift = offset(t, action)
    errors.check(#shift == #center, "%s: the vector has %d numbers, but the shape has %d axes", who, #shift, #center)
    return kind, center + shift, extent
  end
  return setmetatable({ dim = self.dim or fixed and #fixed, place = place }, meta)
end

return shape
