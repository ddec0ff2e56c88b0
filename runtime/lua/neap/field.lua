-- Fields: values on a grid that know where their samples lie.

local errors = require "neap.errors"
local options = require "neap.options"
local tensor = require "neap.native.tensor"

local field = {}

---@class neap.Field
---@field location "face"|"cell"
---@field dx number the side of a cell, in metres
---@field vector boolean
---@field frame neap.Tensor
local Field = {}

local meta = { __name = "field", __index = Field }

---@param value any
---@return boolean
function field.is_field(value)
  return getmetatable(value) == meta
end

---Wraps a frame whose boundary is not known.
---@param frame neap.Tensor [(z,) y, x], or [(z,) y, x, dim] for a vector
---@param layout { dx: number, location: "face"|"cell"?, vector: boolean? }
---@return neap.Field
function field.from_frame(frame, layout)
  local vector, location = layout.vector or false, layout.location or "cell"
  return setmetatable({ frame = tensor.read_only(frame), dx = layout.dx, location = location, vector = vector }, meta)
end

---The field in a frame's layout.
---@return neap.Tensor
function Field:tensor()
  return self.frame:clone()
end

function meta:__replace(new, name)
  new = field.is_field(new) and new:tensor() or options.expect("state:with", ("'%s'"):format(name), new, "tensor")
  local has, needs = errors.describe(new), errors.describe(self.frame)
  errors.check(has == needs, "state:with: '%s' must be %s, but is %s", name, needs, has)
  return field.from_frame(new, self)
end

function meta:__tree()
  return { frame = self.frame }
end

return field
