-- Fields: values on a grid that know where their samples lie.
--
-- A solver's field holds `samples` in the layout of its `domain`. One that wraps a dataset's or a network's `frame`
-- holds only that, and is put on a domain when a stage needs it.

local domain = require "neap.domain"
local errors = require "neap.errors"
local native = require "neap.native.grid"
local options = require "neap.options"
local tensor = require "neap.native.tensor"
local world = require "neap.world"

local field = {}

---@class neap.Field
---@field location "face"|"cell"
---@field dx number the side of a cell, in metres
---@field vector boolean
---@field kind neap.FieldKind
---@field frame neap.Tensor?
---@field domain neap.Domain
---@field samples neap.Tensor
---@field draft boolean? see field.draft
---@operator add(neap.Field): neap.Field
---@operator sub(neap.Field): neap.Field
---@operator mul(number|neap.Tensor): neap.Field
---@operator div(number|neap.Tensor): neap.Field
---@operator unm: neap.Field
local Field = {}

local meta = { __name = "field", __index = Field }

---@param kind neap.FieldKind
---@param dx number
---@param on neap.Domain?
---@param samples neap.Tensor?
---@param frame neap.Tensor?
---@return neap.Field
local function new(kind, dx, on, samples, frame)
  local location, vector = kind == "face vector" and "face" or "cell", kind ~= "scalar"
  return setmetatable(
    { kind = kind, dx = dx, location = location, vector = vector, domain = on, samples = samples, frame = frame },
    meta
  )
end

---@param value any
---@return boolean
function field.is_field(value)
  return getmetatable(value) == meta
end

---Wraps a frame whose boundary is not known. Stages take its sides as open.
---@param frame neap.Tensor [(z,) y, x], or [(z,) y, x, dim] for a vector
---@param layout { dx: number, location: "face"|"cell"?, vector: boolean? }
---@return neap.Field
function field.from_frame(frame, layout)
  local kind = not layout.vector and "scalar" or layout.location == "face" and "face vector" or "cell vector"
  return new(kind, layout.dx, nil, nil, tensor.read_only(frame))
end

---The field in a frame's layout: a vector on faces has each component on its cell's low face.
---@return neap.Tensor
function Field:tensor()
  return self.frame and self.frame:clone() or native.to_frame(self.domain.grid, self.kind, self.samples)
end

---A field on a domain, from a frame or from another field with the same cells.
---@param on neap.Domain
---@param kind neap.FieldKind
---@param given any
---@param what string names it in errors, after the caller
---@return neap.Field
function field.on(on, kind, given, what)
  if field.is_field(given) then
    if given.kind ~= kind then
      errors.raise("%s must be a %s field, but is a %s field", what, kind, given.kind)
    elseif given.domain and given.domain.key == on.key then
      return given
    end
    given = given:tensor()
  end
  return new(kind, on.dx, on, native.from_frame(on.grid, kind, given, what))
end

---A field that stages can take: a wrapped frame is put on a domain with open sides.
---@param who string
---@param what string
---@param given any
---@return neap.Field
function field.placed(who, what, given)
  if not field.is_field(given) then
    errors.raise("%s: %s must be a field, but is %s", who, what, errors.describe(given))
  elseif given.domain then
    return given
  end
  local shape, cells = given.frame:shape(), {}
  for axis = #shape - (given.vector and 1 or 0), 1, -1 do
    cells[#cells + 1] = shape[axis]
  end
  return field.on(domain.new(who, cells, given.dx, "open"), given.kind, given, who .. ": " .. what)
end

---A copy that stages change in place of making new fields, until its `draft` is cleared. They free what it held at
---once, so a step keeps reusing memory that is in cache, and nothing waits for the collector.
---@param from neap.Field one that has a domain
---@return neap.Field
function field.draft(from)
  local draft = new(from.kind, from.dx, from.domain, from.samples:clone())
  draft.draft = true
  return draft
end

---What a stage returns, given its first field and the samples that it computed.
---@param from neap.Field
---@param samples neap.Tensor
---@return neap.Field
function field.successor(from, samples)
  if not from.draft then
    return new(from.kind, from.dx, from.domain, samples)
  end
  native.discard(from.samples)
  from.samples = samples
  return from
end

---@param given any
---@return neap.Tensor
local function as_frame(given)
  return field.is_field(given) and given:tensor() or given
end

function meta:__replace(given, name)
  local what = ("state:with: '%s'"):format(name)
  if self.domain then
    return field.on(self.domain, self.kind, given, what)
  end
  local frame = options.expect("state:with", ("'%s'"):format(name), as_frame(given), "tensor")
  local has, needs = table.concat(frame:shape(), "x"), table.concat(self.frame:shape(), "x")
  errors.check(has == needs, "%s must have shape %s, but has shape %s", what, needs, has)
  errors.check(frame:is_finite(), "%s holds NaN or infinity", what)
  return field.from_frame(frame, self)
end

function meta:__tree()
  return { frame = self.frame, samples = self.samples }
end

function meta:__tostring()
  local shape = table.concat(self:tensor():shape(), "x")
  return ("field %s on %ss of %g m"):format(shape, self.location, self.dx)
end

-- Arithmetic is linear, so that it leaves a field's ghosts true to its sides.

---@param a neap.Field
---@param factor any
---@param operation fun(a: neap.Tensor, factor: neap.Tensor): neap.Tensor
---@return neap.Field
local function scaled(a, factor, operation)
  local values = operation(a.frame or a.samples, world.scalar("field arithmetic", "a factor", factor))
  errors.check(values:is_finite(), "field arithmetic: the result holds NaN or infinity")
  return a.frame and field.from_frame(values, a) or new(a.kind, a.dx, a.domain, values)
end

---@param a any
---@param b any
---@param operation fun(a: neap.Tensor, b: neap.Tensor): neap.Tensor
---@return neap.Field
local function combined(a, b, operation)
  if not (field.is_field(a) and field.is_field(b)) then
    errors.raise("field arithmetic: a field adds only to a field; take its :tensor() for anything else")
  end
  local on = a.domain or b.domain or field.placed("field arithmetic", "a term", a).domain
  local left, right =
    field.on(on, a.kind, a, "field arithmetic: a term"), field.on(on, a.kind, b, "field arithmetic: a term")
  return new(a.kind, on.dx, on, operation(left.samples, right.samples))
end

function meta.__add(a, b)
  return combined(a, b, function(x, y)
    return x + y
  end)
end

function meta.__sub(a, b)
  return combined(a, b, function(x, y)
    return x - y
  end)
end

function meta.__mul(a, b)
  local first = field.is_field(a)
  return scaled(first and a or b, first and b or a, function(x, factor)
    return x * factor
  end)
end

function meta.__div(a, b)
  errors.check(field.is_field(a), "field arithmetic: nothing divides by a field; take its :tensor()")
  return scaled(a, b, function(x, divisor)
    return x / divisor
  end)
end

function meta.__unm(a)
  return a * -1
end

return field
