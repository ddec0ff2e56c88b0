-- Fields: values on a grid that know where their samples lie.
--
-- A solver's field holds `samples` in the layout of its `domain`. One that wraps a dataset's or a network's `frame`
-- holds only that, and is put on a domain when a stage needs it.

local domain = require "neap.domain"
local errors = require "neap.errors"
local native = require "neap.native.field"
local options = require "neap.options"
local tensor = require "neap.native.tensor"
local world = require "neap.world"

local field = {}

---Values on a grid that know where their samples lie. Fields add, subtract and scale.
---@class neap.Field
---@field location "face"|"cell"|"edge"|"node"
---@field dx number the side of a cell, in metres
---@field vector boolean
---@field kind neap.FieldKind
---@field frame neap.Tensor?
---@field domain neap.Domain
---@field samples neap.Tensor
---@field scratch neap.Scratch? see field.borrow
---@operator add(neap.Field): neap.Field
---@operator sub(neap.Field): neap.Field
---@operator mul(number|neap.Tensor): neap.Field
---@operator div(number|neap.Tensor): neap.Field
---@operator unm: neap.Field
local Field = {}

local meta = { __name = "field", __index = Field }

local LOCATIONS = { ["face vector"] = "face", vorticity = "edge" }

---@param kind neap.FieldKind
---@param dx number
---@param on neap.Domain?
---@param samples neap.Tensor?
---@param frame neap.Tensor?
---@return neap.Field
local function new(kind, dx, on, samples, frame)
  local is_flat = kind == "vorticity" and on and #on.cells == 2
  local location, vector = is_flat and "node" or LOCATIONS[kind] or "cell", kind ~= "scalar" and not is_flat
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
  return self.frame and self.frame:clone() or native.to_frame(self)
end

---A field on a domain, from a frame or from another field with the same cells.
---@param on neap.Domain
---@param kind neap.FieldKind
---@param given any
---@param what string names it in errors, after the caller
---@param like neap.Field? one on that domain, whose closed sides a converted velocity takes
---@return neap.Field
function field.on(on, kind, given, what, like)
  if field.is_field(given) then
    if given.kind ~= kind then
      errors.raise("%s must be a %s field, but is a %s field", what, kind, given.kind)
    elseif given.domain and given.domain.key == on.key then
      return given
    end
    given = given:tensor()
  end
  return new(kind, on.dx, on, native.from_frame(on, kind, given, what, like and like.samples))
end

---@param on neap.Domain
---@param kind neap.FieldKind
---@param samples neap.Tensor? zeros, if absent
---@return neap.Field
function field.of(on, kind, samples)
  return new(kind, on.dx, on, samples or native.zeros(on, kind))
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
  return field.on(domain.new(who, cells, given.dx), given.kind, given, who .. ": " .. what)
end

---@class neap.Scratch: { [integer]: neap.Field? }
---@field count integer

local WEAK = { __mode = "v" }

---A list of the fields that a step makes on its way. `field.sweep` frees them without waiting for the collector, so
---that the next ones get memory that is still in cache.
---@return neap.Scratch
function field.scratch()
  return setmetatable({ count = 0 }, WEAK)
end

---@param made neap.Field
---@param scratch neap.Scratch?
---@return neap.Field
local function enter(made, scratch)
  if scratch then
    made.scratch, scratch.count = scratch, scratch.count + 1
    scratch[scratch.count] = made
  end
  return made
end

---A copy of a field that has a domain. It joins the scratch, as will all that stages make of it. With no scratch, it
---is safe to hand out.
---@param from neap.Field
---@param scratch neap.Scratch?
---@return neap.Field
function field.borrow(from, scratch)
  return enter(new(from.kind, from.dx, from.domain, from.samples:clone()), scratch)
end

---What a stage returns, given its first field and the samples that it computed.
---@param from neap.Field
---@param samples neap.Tensor
---@param kind neap.FieldKind? that of `from`, if absent
---@return neap.Field
function field.successor(from, samples, kind)
  return enter(new(kind or from.kind, from.dx, from.domain, samples), from.scratch)
end

---Frees the fields of a scratch, but for those among the values of `kept`.
---@param scratch neap.Scratch
---@param kept table
---@param last boolean whether the kept ones leave the scratch
function field.sweep(scratch, kept, last)
  local count = scratch.count
  for _, value in pairs(kept) do
    if getmetatable(value) == meta then
      value.scratch = nil
    end
  end
  scratch.count = 0
  for i = 1, count do
    local made = scratch[i]
    if made and made.scratch then
      native.discard(made.samples)
    elseif made and not last then
      enter(made, scratch)
    end
  end
end

---weight × field + weight × field + ..., for up to four fields of one domain and kind.
---@param weight neap.Parameter
---@param first neap.Field
---@param ... neap.Parameter|neap.Field
---@return neap.Field
function field.combine(weight, first, ...)
  return field.successor(first, native.combine(weight, first, ...))
end

---The largest magnitude of any component of a field that has a domain. NaN if any sample is.
---@param of neap.Field
---@return number largest
---@return number total the sum of each component's largest
function field.largest(of)
  local x, y, z = native.largest(of)
  local total = x + (y or 0) + (z or 0)
  return total ~= total and total or math.max(x, y or 0, z or 0), total
end

---@param given any
---@return neap.Tensor
local function as_frame(given)
  return field.is_field(given) and given:tensor() or given
end

function meta:__replace(given, name)
  local what = ("state:with: '%s'"):format(name)
  if self.domain then
    return field.on(self.domain, self.kind, given, what, domain.drives(self.domain, self.kind) and self or nil)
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
  local frame = self:tensor()
  local shape = table.concat(frame:shape(), "x")
  return ("field %s on %ss of %g m, %s"):format(shape, self.location, self.dx, tensor.summary(frame))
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
---@param sign number
---@return neap.Field
local function combined(a, b, sign)
  if not (field.is_field(a) and field.is_field(b)) then
    errors.raise("field arithmetic: a field adds only to a field; take its :tensor() for anything else")
  end
  local what = "field arithmetic: a term"
  local on = a.domain or b.domain or field.placed("field arithmetic", "a term", a).domain
  return field.combine(1, field.on(on, a.kind, a, what), sign, field.on(on, a.kind, b, what))
end

function meta.__add(a, b)
  return combined(a, b, 1)
end

function meta.__sub(a, b)
  return combined(a, b, -1)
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
