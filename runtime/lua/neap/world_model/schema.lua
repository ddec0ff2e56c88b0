-- What a model predicts and is given, and how a dataset's arrays become the numbers of about unit size that networks
-- see. Arrays on the grid become its channels, other arrays make one vector, and the action and the sequence's
-- parameters make the conditions.

local arrays = require "neap.data.arrays"
local axes = require "neap.world_model.axes"
local errors = require "neap.errors"
local tensor = require "neap.native.tensor"

local schema = {}

---@class neap.Facts
---@field path string of the dataset, absolute
---@field grid integer[] its sizes, (z,) y, x; none if no array lies on one
---@field fields { name: string, shape: integer[] }[] the predicted arrays, with any velocity first
---@field actions integer
---@field params { name: string, size: integer, logarithmic: boolean }[]
---@field frames integer in each training sequence
---@field training integer how many sequences, from the first, were trained on
---@field validation integer how many were set aside to check on training; they end at `seen`
---@field seen integer the sequences after this one were held out
---@field curl neap.Location? where the samples lie, if the velocity is divergence-free there
---@field location neap.Location?
---@field dx number?
---@field dt number?

---@class neap.Normalisation
---@field mean table<string, neap.Tensor> a scalar for each array on the grid, and a frame for the others
---@field scale table<string, neap.Tensor>
---@field first table<string, neap.Tensor> the mean of the first frames
---@field condition_mean neap.Tensor
---@field condition_scale neap.Tensor
---@field fingerprints neap.Tensor [seen]

---A batch of frames as networks see it.
---@class neap.Packed
---@field grid neap.Tensor? [batch, (z,) y, x, channels]
---@field vector neap.Tensor [batch, size]

---@alias neap.Arrays table<string, neap.Tensor> a batch of frames, as in the dataset

---@class neap.Part
---@field name string
---@field shape integer[]
---@field on_grid boolean
---@field first integer its place among the channels, or in the vector
---@field last integer

---@class neap.Schema
---@field facts neap.Facts
---@field normalisation neap.Normalisation
---@field parts neap.Part[]
---@field channels integer
---@field vector integer
---@field conditions integer
---@field has_velocity boolean if so, it is the first channels
local Schema = {}
Schema.__index = Schema

---Whether an array of this shape has values in each cell of a grid.
---@param shape integer[]
---@param grid integer[]
---@return boolean
local function is_on_grid(shape, grid)
  return #grid > 0 and #shape >= #grid and table.concat(shape, "x", 1, #grid) == table.concat(grid, "x")
end

---A schema whose normalisation is zeros, for a survey or a file to fill.
---@param facts neap.Facts
---@return neap.Schema
function schema.new(facts)
  local self = { facts = facts, parts = {}, channels = 0, vector = 0, conditions = facts.actions }
  local scales = { mean = {}, scale = {}, first = {}, fingerprints = tensor.zeros { facts.seen } }
  for i, field in ipairs(facts.fields) do
    local name, on_grid = field.name, is_on_grid(field.shape, facts.grid)
    local total, count = on_grid and "channels" or "vector", arrays.count(field.shape)
    local first = self[total] + 1
    self[total] = self[total] + (on_grid and count / arrays.count(facts.grid) or count)
    self.parts[i] = { name = name, shape = field.shape, on_grid = on_grid, first = first, last = self[total] }
    scales.mean[name], scales.first[name] = tensor.zeros(on_grid and {} or field.shape), tensor.zeros(field.shape)
    scales.scale[name] = scales.mean[name]:clone()
  end
  for _, param in ipairs(facts.params) do
    self.conditions = self.conditions + param.size
  end
  scales.condition_mean, scales.condition_scale = tensor.zeros { self.conditions }, tensor.zeros { self.conditions }
  self.normalisation, self.has_velocity = scales, self.parts[1].name == "velocity" and self.parts[1].on_grid
  return setmetatable(self, Schema)
end

---An array's values as the networks see them, on a grid of any size.
---@param part neap.Part
---@param values neap.Tensor
---@return neap.Tensor
function Schema:normalize(part, values)
  return (values - self.normalisation.mean[part.name]) / self.normalisation.scale[part.name]
end

---The inverse.
---@param part neap.Part
---@param values neap.Tensor
---@return neap.Tensor
function Schema:denormalize(part, values)
  return values * self.normalisation.scale[part.name] + self.normalisation.mean[part.name]
end

---@param frames neap.Arrays
---@return neap.Packed
function Schema:pack(frames)
  local batch = #frames[self.parts[1].name]
  local channels, vector = {}, { tensor.zeros { batch, 0 } }
  for _, part in ipairs(self.parts) do
    local values = self:normalize(part, frames[part.name])
    local shape = part.on_grid and { batch, unpack(self.facts.grid) } or { batch }
    table.insert(part.on_grid and channels or vector, values:reshape(axes.extended(shape, -1)))
  end
  local grid = channels[2] and tensor.concatenate(channels, -1) or channels[1]
  return { grid = grid, vector = tensor.concatenate(vector, 2) }
end

---One array, from the packed grid or vector that holds it.
---@param part neap.Part
---@param packed neap.Tensor
---@return neap.Tensor
function Schema:unpack(part, packed)
  return self:denormalize(part, packed:slice(-1, part.first, part.last):reshape { #packed, unpack(part.shape) })
end

---Conditions before they are normalised.
---@param actions neap.Tensor [batch, k]
---@param params table<string, neap.Tensor> of one sequence
---@return neap.Tensor
function Schema:join(actions, params)
  local pieces = { actions }
  for i, param in ipairs(self.facts.params) do
    local values = params[param.name]:to("float32"):reshape { 1, param.size }
    if param.logarithmic then
      errors.check(values:greater(0):all(), "the parameter '%s' must be above 0, as it was in training", param.name)
      values = values:log()
    end
    pieces[i + 1] = values:expand { #actions, param.size }
  end
  return tensor.concatenate(pieces, 2)
end

---@param actions neap.Tensor [batch, k]
---@param params table<string, neap.Tensor> of one sequence
---@return neap.Tensor [batch, conditions]
function Schema:condition(actions, params)
  return (self:join(actions, params) - self.normalisation.condition_mean) / self.normalisation.condition_scale
end

---The parameters whose normalised values are zero.
---@return table<string, neap.Tensor>
function Schema:usual_params()
  local params, last = {}, self.facts.actions
  for _, param in ipairs(self.facts.params) do
    local mean = self.normalisation.condition_mean:slice(1, last + 1, last + param.size)
    params[param.name], last = param.logarithmic and mean:exp() or mean, last + param.size
  end
  return params
end

local stored_params = setmetatable({}, { __mode = "k" })

---The actions of a sequence, as [frame, k], and its parameters. No step made the first frame, so whatever action a
---file has for it is not trusted: it takes the second's.
---@param data neap.Dataset
---@param sequence integer
---@return neap.Tensor
---@return table<string, neap.Tensor>
function Schema:inputs(data, sequence)
  local actions, params = tensor.zeros { data.frames, 0 }, {}
  if self.facts.actions > 0 then
    actions = data:read("actions", sequence)
    actions[1] = actions:select(1, math.min(2, data.frames))
  end
  for _, param in ipairs(self.facts.params) do
    stored_params[data] = stored_params[data] or data:params()
    params[param.name] = stored_params[data][param.name]:select(1, sequence)
  end
  return actions, params
end

---Consecutive frames of the predicted arrays.
---@param data neap.Dataset
---@param sequence integer
---@param first integer
---@param last integer
---@return neap.Arrays
function Schema:read(data, sequence, first, last)
  local frames = {}
  for _, part in ipairs(self.parts) do
    frames[part.name] = data:read(part.name, sequence, first, last)
  end
  return frames
end

-- Reads are at most this many numbers, so that data may be larger than memory.
local BLOCK_NUMBERS = 2 ^ 18

---Walks a range of frames in blocks of a size to read at once: `for first, last in schema:blocks(1, data.frames) do`.
---@param from integer
---@param to integer
---@return fun(): integer?, integer
function Schema:blocks(from, to)
  local length = math.max(1, math.floor(BLOCK_NUMBERS / (arrays.count(self.facts.grid) * self.channels + self.vector)))
  local first = from - length
  return function()
    first = first + length
    return first <= to and first or nil, math.min(first + length - 1, to)
  end
end

return schema
