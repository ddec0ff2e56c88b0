-- Smoke that shows a velocity: the same smoke is released into the true flow and the predicted one, and carried
-- through each.
--
-- A dataset does not say where its smoke comes from, so that is worked out from its densities: a source is wherever a
-- frame is full of smoke that its flow did not bring. Data with no density gets stripes.

local field = require "neap.field"
local grid = require "neap.grid"
local tensor = require "neap.native.tensor"

local smoke = {}

-- As fractions of a frame's densest smoke: what counts as full, and as more than advection's own error.
local FULL, UNEXPLAINED = 0.9, 0.02

local FITTED_FRAMES, STRIPES = 6, 4

---@class neap.Tracer
---@field package data neap.Dataset
---@field package sequence integer
---@field package location "face"|"cell"
---@field package pace number cells moved in a frame, at unit velocity
---@field from_data boolean whether the smoke is the dataset's
local Tracer = {}
Tracer.__index = Tracer

local function read(self, name, frame)
  return self.data:read(name, self.sequence, frame, frame):select(1, 1)
end

local function carry(self, density, velocity, pace)
  local flow = field.from_frame(velocity, { dx = 1, location = self.location, vector = true })
  return grid.advect(field.from_frame(density, { dx = 1 }), flow, pace):tensor()
end

---What a frame's density has beyond the previous frame's, carried by the true flow.
local function surplus(self, frame, pace)
  return read(self, "density", frame)
    - carry(self, read(self, "density", frame - 1), read(self, "velocity", frame - 1), pace)
end

---The pace that best explains how the densities move, for data that states no units.
local function fit_pace(self, guess)
  local function misfit(pace)
    local total = 0
    for i = 1, FITTED_FRAMES do
      total = total + surplus(self, 1 + math.ceil(i / FITTED_FRAMES * (self.data.frames - 1)), pace):abs():mean():item()
    end
    return total
  end
  local best, least = guess, misfit(guess)
  for _, ratio in ipairs { 2, 2 ^ (1 / 6), 2 ^ (1 / 36) } do
    local centre = best
    for power = -6, 6 do
      local found = misfit(centre * ratio ^ power)
      if found < least then
        best, least = centre * ratio ^ power, found
      end
    end
  end
  return best
end

---@param data neap.Dataset
---@param sequence integer
---@param schema neap.Schema
---@return neap.Tracer
function smoke.tracer(data, sequence, schema)
  local self = {
    data = data,
    sequence = sequence,
    location = schema.facts.location or "cell",
    from_data = data:has "density",
  }
  local half_a_cell = 0.5 / schema.normalisation.scale.velocity:item()
  self.pace = data.dx and data.dt and data.dt / data.dx or self.from_data and fit_pace(self, half_a_cell) or half_a_cell
  return setmetatable(self, Tracer)
end

---The smoke of the first frame.
---@return neap.Tensor
function Tracer:initial()
  if self.from_data then
    return read(self, "density", 1)
  end
  local shape = self.data:shape "velocity"
  table.remove(shape)
  local rows, stripes = shape[#shape - 1], {}
  for row = 1, rows do
    stripes[row] = { math.floor(2 * STRIPES * (row - 1) / rows) % 2 }
  end
  return tensor.tensor(stripes):expand(shape)
end

---A function that takes smoke into this frame, given the smoke and the velocity of the one before.
---@param frame integer
---@return fun(density: neap.Tensor, velocity: neap.Tensor): neap.Tensor
function Tracer:stepper(frame)
  local released
  if self.from_data then
    local density = read(self, "density", frame)
    local densest = density:max()
    released = density
      * density:greater(densest * FULL)
      * surplus(self, frame, self.pace):greater(densest * UNEXPLAINED)
  end
  return function(density, velocity)
    local carried = carry(self, density, velocity, self.pace)
    return released and carried + (released - carried):relu() * released:greater(0) or carried
  end
end

return smoke
