-- A dataset as other programs want it: fields on one grid, with every sample at a cell's centre.

local arrays = require "neap.data.arrays"
local errors = require "neap.errors"
local render = require "neap.native.render"
local tensor = require "neap.native.tensor"

local grids = {}

---@class neap.DataGrid
---@field data neap.Dataset
---@field shape integer[] (z,) y, x
---@field spacing number[] along x, y and z
---@field orders table<string, integer> of each field: 0 for a scalar, 1 for a vector, 2 for a tensor
---@field notes string[] what writing it changes or supposes
local Grid = {}
Grid.__index = Grid

local function is_field(name)
  return name ~= "actions" and not name:find "^bodies/" and not name:find "^scalars/"
end

---The shape of the grid that a dataset's fields lie on: the velocity's, or else that of the simplest field.
---@param data neap.Dataset
---@return integer[]?
function grids.shape_of(data)
  local best
  for _, name in ipairs(data.names) do
    local shape = data:shape(name)
    if #shape > 1 and shape[#shape] == #shape - 1 and #shape <= 4 then
      shape[#shape] = nil
      if name == "velocity" then
        return shape
      end
    end
    local is_grid = is_field(name) and #shape >= 1 and #shape <= 3 and math.max(unpack(shape)) > 4 - #shape
    best = is_grid and (not best or #shape > #best) and shape or best
  end
  return best
end

---The order of an array that is a field on a grid.
---@param shape integer[] of a frame
---@param grid integer[]
---@return integer?
function grids.order_of(shape, grid)
  local expected = { unpack(grid) }
  for order = 0, 2 do
    if arrays.shape_text(shape) == arrays.shape_text(expected) then
      return order
    end
    expected[#expected + 1] = #grid
  end
end

---@param data neap.Dataset
---@return neap.DataGrid
function grids.of(data)
  local shape = errors.check(grids.shape_of(data), "%s: has no field on a grid", data.path)
  local self = setmetatable({ data = data, shape = shape, spacing = {}, orders = {}, notes = {} }, Grid)
  for axis = 1, 3 do
    self.spacing[axis] = data.dx or data.spacing and (data.spacing[axis] or data.spacing[1]) or 1
  end
  for _, name in ipairs(data.names) do
    self.orders[name] = is_field(name) and grids.order_of(data:shape(name), shape) or nil
  end
  if not (data.dx or data.spacing) then
    self:note "cells have the size 1, since none is stated; --dx says otherwise"
  end
  if self.orders.velocity and data.location ~= "cell" then
    local unstated = "the velocity is taken to be at cell centres; --location says otherwise"
    self:note(data.location and "the velocity is averaged from faces to cell centres" or unstated)
  end
  return self
end

---@param words string
function Grid:note(words)
  self.notes[#self.notes + 1] = words
end

---Notes the arrays that a format has no place for.
---@param names string[]
function Grid:note_left_out(names)
  if #names > 0 then
    self:note("left out: " .. table.concat(names, ", "))
  end
end

---The time of each frame, or its number from 0 if that is not known.
---@return neap.Tensor
function Grid:time()
  local times = {}
  for frame = 1, self.data.frames do
    times[frame] = (frame - 1) * (self.data.dt or 1)
  end
  return self.data:time() or tensor.tensor(times, "float64")
end

---One frame of a field.
---@param name string
---@param sequence integer
---@param frame integer
---@return neap.Tensor
function Grid:read(name, sequence, frame)
  tensor.release_temporaries()
  local values = self.data:read(name, sequence, frame, frame):select(1, 1)
  local is_staggered = name == "velocity" and self.data.location == "face" and #self.shape > 1
  return is_staggered and render.centre(values) or values
end

return grids
