-- A body's frame: what a shift and a turn about the vertical do to a state, as the indices that a fused rollout takes.

local errors = require "neap.errors"
local options = require "neap.options"

local frame = {}

local SPEC = {
  points = { "table", default = {} },
  vectors = { "table", default = {} },
  angles = { "table", default = {} },
  heading = {},
  height = { "boolean", default = false },
}

---@class neap.FrameOptions
---@field points neap.Selection[]? positions, which shift and turn
---@field vectors neap.Selection[]? such as velocities, which only turn
---@field heading (string|{ from: neap.Selection, to: neap.Selection })? an angle, a quaternion, or a line
---@field height boolean? whether the points' height matters, as above a floor
---@field angles neap.Selection[]? that a whole turn leaves the same

---Indices count from 1, in a state followed by an action.
---@class neap.Frame
---@field angles integer[]
---@field centred integer[][] the points' coordinates, by axis
---@field pairs integer[][] a, b, and 1 if they turn half as far
---@field heading integer[]
---@field hidden table<integer, boolean> what is the same in every frame, and so no feature

-- A turn about y takes z towards x. In 2D the plane is the horizontal one.
local TURNING = { [2] = { 1, 2 }, [3] = { 3, 1 } }

---The selected vectors, each as a list of indices.
---@param who string
---@param layout neap.VectorLayout
---@param selections neap.Selection[]
---@return integer[][]
local function vectors_of(who, layout, selections)
  local vectors = {}
  for _, selection in ipairs(selections) do
    local indices, name = layout:indices(who, { selection }), type(selection) == "table" and selection[1] or selection
    local shape = layout.places[name].shape
    local dim = shape[#shape]
    errors.check(TURNING[dim] and #indices % dim == 0, "%s: '%s' must hold vectors of 2 or 3 numbers", who, name)
    for first = 1, #indices, dim do
      vectors[#vectors + 1] = { unpack(indices, first, first + dim - 1) }
    end
  end
  return vectors
end

local function horizontal(vector)
  return { vector[TURNING[#vector][1]], vector[TURNING[#vector][2]], 0 }
end

---@param who string
---@param self neap.Frame
---@param layout neap.VectorLayout
---@param given any
local function read_heading(who, self, layout, given)
  if type(given) == "table" then
    local o = options.read(who .. ": 'heading'", given, { from = { required = true }, to = { required = true } })
    local ends = vectors_of(who, layout, { o.from, o.to })
    errors.check(#ends == 2, "%s: the heading's 'from' and 'to' must each be one point", who)
    local from, to = horizontal(ends[1]), horizontal(ends[2])
    self.heading = { from[1], from[2], to[1], to[2] }
    return
  end
  local at = layout:indices(who, { given })
  errors.check(#at == 1 or #at == 4, "%s: the heading '%s' must be an angle or a quaternion", who, given)
  self.heading, self.hidden[at[3] or at[1]] = { at[1], at[3] }, true
  self.pairs = #at == 4 and { { at[1], at[3], 1 }, { at[4], at[2], 1 } } or {}
end

---@param who string
---@param given neap.FrameOptions|false|nil
---@param layout neap.VectorLayout
---@param force integer[] where the action's force lies, if it has one
---@return neap.Frame
function frame.read(who, given, layout, force)
  who = who .. ": 'frame'"
  local o = options.read(who, given or nil, SPEC)
  local self = { angles = layout:indices(who, o.angles), centred = {}, pairs = {}, heading = {}, hidden = {} }
  local points, vectors = vectors_of(who, layout, o.points), vectors_of(who, layout, o.vectors)
  for axis = 1, points[1] and #points[1] or 0 do
    local row = {}
    for i, point in ipairs(points) do
      errors.check(#point == #points[1], "%s: some points have 2 numbers, and some 3", who)
      row[i] = point[axis]
    end
    if not (o.height and axis == 2) then
      self.centred[#self.centred + 1], self.hidden[row[1]] = row, #row == 1
    end
  end
  for _, index in ipairs(self.angles) do
    self.hidden[index] = true
  end
  if o.heading then
    read_heading(who, self, layout, o.heading)
    vectors[#vectors + 1] = TURNING[#force] and force or nil
    for _, list in ipairs { points, vectors } do
      for _, vector in ipairs(list) do
        self.pairs[#self.pairs + 1] = horizontal(vector)
      end
    end
  end
  local turned = {}
  for _, pair in ipairs(self.pairs) do
    errors.check(not turned[pair[1]], "%s: '%s' is listed twice", who, layout:describe(pair[1]))
    turned[pair[1]] = true
  end
  return self
end

return frame
