-- The sequences that training may see, as networks see them. Sequence −n is the mirror image of sequence n.

local errors = require "neap.errors"
local tensor = require "neap.native.tensor"

local corpus = {}

corpus.OPTIONS = {
  mirror = { choices = { "x", "y", "z" }, help = "also trains on each sequence's mirror image along this axis" },
  mirror_actions = { type = "vector", help = "the value that each number of an action is reflected about" },
}

local COMPONENTS = { x = 1, y = 2, z = 3 }

---@class neap.Corpus
---@field schema neap.Schema
---@field data neap.Dataset
---@field frames integer in each sequence
---@field training integer[] sequences
---@field validation integer[]
---@field sequences integer[] both, in the order of the rows of whatever holds one for each frame
---@field package places table<integer, integer> each sequence's place in that list
---@field all_conditions neap.Tensor a row for each frame
---@field package mirror integer? the component that reflection turns round
local Corpus = {}
Corpus.__index = Corpus

local function reflected_actions(actions, how)
  local count = actions:size(2)
  if count == 0 then
    return actions
  elseif type(how) == "function" then
    local reflected = errors.call(how, actions)
    local is_right = tensor.is_tensor(reflected) and reflected:same_shape(actions)
    errors.check(
      is_right,
      "'mirror_actions' must return %s, not %s",
      errors.describe(actions),
      errors.describe(reflected)
    )
    return reflected
  end
  local format = "mirroring needs 'mirror_actions': for each of an action's %d numbers, the value to reflect it about"
  errors.check(type(how) == "table" and #how == count, format, count)
  return tensor.tensor(how) * 2 - actions
end

---@param schema neap.Schema
---@param data neap.Dataset
---@param o table checked options
---@return neap.Corpus
function corpus.new(schema, data, o)
  local facts, mirror = schema.facts, COMPONENTS[o.mirror]
  local self = { schema = schema, data = data, frames = facts.frames, mirror = mirror }
  self.training, self.validation, self.sequences, self.places = {}, {}, {}, {}
  errors.check((mirror or 0) <= #facts.grid, "%s: there is no axis %s to mirror along", data.path, o.mirror)
  errors.check(not mirror or schema.vector == 0, "%s: only arrays on the grid can be mirrored", data.path)
  local conditions = {}
  local function add(list, sequence)
    local actions, params = schema:inputs(data, math.abs(sequence))
    actions = sequence < 0 and reflected_actions(actions, o.mirror_actions) or actions
    local place = #conditions + 1
    list[#list + 1], self.sequences[place], self.places[sequence] = sequence, sequence, place
    conditions[place] = schema:condition(actions:slice(1, 1, facts.frames), params)
  end
  for i = 1, facts.training * (mirror and 2 or 1) do
    add(self.training, i <= facts.training and i or facts.training - i)
  end
  for sequence = facts.seen - facts.validation + 1, facts.seen do
    add(self.validation, sequence)
  end
  for _, part in ipairs(schema.parts) do
    data:cache(part.name)
  end
  self.all_conditions = tensor.concatenate(conditions)
  return setmetatable(self, Corpus)
end

---A face's image is the next cell's low face. The last high face is not stored, and is taken to equal the first low
---one, which holds for walls and for periodic sides.
---@param self neap.Corpus
---@param part neap.Part
---@param frames neap.Tensor
local function reflect(self, part, frames)
  local facts = self.schema.facts
  local axis = #facts.grid + 2 - self.mirror
  local size, cells, faces = frames:size(axis), {}, {}
  for i = 1, size do
    cells[i], faces[i] = size + 1 - i, (size + 1 - i) % size + 1
  end
  if not (#part.shape == #facts.grid + 1 and part.shape[#part.shape] == #facts.grid) then
    return frames:take(axis, cells)
  end
  local components, is_staggered = {}, part.name == "velocity" and facts.location == "face"
  for c = 1, #facts.grid do
    local values = frames:select(-1, c)
    components[c] = c == self.mirror and -values:take(axis, is_staggered and faces or cells) or values:take(axis, cells)
  end
  return tensor.stack(components, frames:rank())
end

---Frame `frames[i]` of sequence `sequences[i]`, for each i.
---@param sequences integer[]
---@param frames integer[]
---@return neap.Packed
function Corpus:read(sequences, frames)
  local originals, found = {}, {}
  for i, sequence in ipairs(sequences) do
    originals[i] = math.abs(sequence)
  end
  for _, part in ipairs(self.schema.parts) do
    local values = self.data:gather(part.name, originals, frames)
    for i, sequence in ipairs(sequences) do
      if sequence < 0 then
        values[i] = reflect(self, part, values:select(1, i):unsqueeze(1)):select(1, 1)
      end
    end
    found[part.name] = values
  end
  return self.schema:pack(found)
end

---The rows of those frames, in a tensor that has one for each frame of `self.sequences`.
---@param sequences integer[]
---@param frames integer[]
---@return integer[]
function Corpus:rows(sequences, frames)
  local rows = {}
  for i, sequence in ipairs(sequences) do
    rows[i] = (self.places[sequence] - 1) * self.frames + frames[i]
  end
  return rows
end

---The conditions in force during the steps that made those frames.
---@param sequences integer[]
---@param frames integer[]
---@return neap.Tensor [i, conditions]
function Corpus:conditions(sequences, frames)
  return self.all_conditions:take(1, self:rows(sequences, frames))
end

---Walks a sequence in blocks, giving the lists that `read` takes.
---@param sequence integer
---@return fun(): integer[]?, integer[]
function Corpus:blocks(sequence)
  local next_block = self.schema:blocks(1, self.frames)
  return function()
    local sequences, frames, first, last = {}, {}, next_block()
    for i = 1, first and last - first + 1 or 0 do
      sequences[i], frames[i] = sequence, first + i - 1
    end
    return first and sequences, frames
  end
end

---Random frames of some of these sequences.
---@param among integer[]
---@param count integer
---@return integer[] sequences
---@return integer[] frames
function Corpus:draw(among, count)
  local sequences, frames = {}, {}
  for i = 1, count do
    sequences[i], frames[i] = among[math.random(#among)], math.random(self.frames)
  end
  return sequences, frames
end

return corpus
