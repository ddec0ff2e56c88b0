-- Making a schema for a dataset, and checking a dataset against one. Everything but the check for NaN comes from the
-- training sequences alone.

local arrays = require "neap.data.arrays"
local errors = require "neap.errors"
local incompressible = require "neap.world_model.incompressible"
local schemas = require "neap.world_model.schema"
local system = require "neap.native.system"
local tensor = require "neap.native.tensor"
local text = require "neap.text"
local tree = require "neap.tree"

local survey = {}

-- A sample of the data has this many frames, or as many as have this many numbers.
local SAMPLED_FRAMES, SAMPLED_NUMBERS = 32, 2 ^ 19

-- A parameter whose values differ by more than this factor is given to networks as its logarithm.
local WIDE = 10

-- A parameter with more numbers than this, such as a whole field, is an input only if it is named.
local LONGEST_PARAM = 16

survey.OPTIONS = {
  fields = { "string", help = "the arrays to predict, as in velocity+density+bodies, or all; the velocity, if absent" },
  inputs = {
    "string",
    default = "all",
    help = "the actions and parameters that it is given: as in actions+re, or none",
  },
  held_out = { "count", help = "how many sequences, at the end, are for testing; a tenth, if absent" },
  validation = { "count", help = "how many before those are for checking on training; with patience, a tenth" },
  training = { "count", help = "how many, from the first, are trained on; all the rest, if absent" },
}

---The names that a list such as "a+b" picks, in the order of `known`. A group's name picks all that it holds.
local function pick(path, noun, list, known)
  local picked, names = {}, {}
  for word in list:gmatch "[^+,%s]+" do
    local is_found = word == "all" or word == "none"
    for _, name in ipairs(known) do
      if word == "all" or name == word or name:sub(1, #word + 1) == word .. "/" then
        picked[name], is_found = true, true
      end
    end
    errors.check(is_found, "%s: there is no %s '%s' %s", path, noun, word, errors.suggestion(word, known))
  end
  for _, name in ipairs(known) do
    names[#names + 1] = picked[name] and name or nil
  end
  return names
end

---@return { name: string, shape: integer[] }[] fields
---@return integer[] grid
local function choose_fields(data, list)
  local known, fields, grid = {}, {}, {}
  for _, name in ipairs(data.names) do
    if name ~= "actions" then
      table.insert(known, name == "velocity" and 1 or #known + 1, name)
    end
  end
  for i, name in ipairs(pick(data.path, "array", list, known)) do
    local shape = data:shape(name)
    local is_vector = (#shape == 3 or #shape == 4) and shape[#shape] == #shape - 1
    if name == "velocity" and #shape > 1 and not is_vector then
      errors.raise("%s: 'velocity' is no 2D or 3D field: a frame has shape %s", data.path, table.concat(shape, "x"))
    end
    errors.check(arrays.count(shape) > 0, "%s: '%s' is empty", data.path, name)
    fields[i] = { name = name, shape = shape }
    grid = #grid == 0
        and #shape >= 2
        and not name:find "/"
        and { unpack(shape, 1, is_vector and #shape - 1 or math.min(#shape, 3)) }
      or grid
  end
  errors.check(#fields > 0, "%s: fields=%s leaves nothing to predict", data.path, list)
  return fields, grid
end

---How many numbers of action the model is given, and which parameters: never one that is the same throughout training.
local function choose_inputs(data, list, training)
  local stored, known, actions, params = data:params(), { data.actions > 0 and "actions" or nil }, 0, {}
  for _, name in ipairs(tree.keys(stored)) do
    local is_usual = name ~= "seed" and stored[name]:size() <= LONGEST_PARAM * data.sequences
    known[#known + 1] = (is_usual or list ~= "all") and name or nil
  end
  for _, name in ipairs(pick(data.path, "input", list, known)) do
    local values = stored[name] and stored[name]:slice(1, 1, training):to "float32"
    if not values then
      actions = data.actions
    elseif values:not_equal(values:slice(1, 1, 1)):any() then
      local low, high = values:min():item(), values:max():item()
      params[#params + 1] =
        { name = name, size = values:size() / training, logarithmic = low > 0 and high > WIDE * low }
    end
  end
  return actions, params
end

local function split(data, o)
  errors.check(data.sequences >= 2, "%s: a model needs two sequences or more, so that one can be held out", data.path)
  errors.check(data.frames >= 2, "%s: a model needs two frames or more in each sequence", data.path)
  local held_out = o.held_out or math.max(1, math.floor(data.sequences / 10))
  local seen = data.sequences - held_out
  local validation = o.validation or o.patience and math.max(1, math.floor(seen / 10)) or 0
  local training = o.training or math.max(1, seen - validation)
  if training + validation > seen then
    local format = "%s: has %s, too few to train on %d, validate on %d and hold out %d"
    errors.raise(format, data.path, text.count(data.sequences, "sequence"), training, validation, held_out)
  end
  return { training = training, validation = validation, seen = seen }
end

---The mean of the training sequences at each of some consecutive frames.
---@param schema neap.Schema
---@param data neap.Dataset
---@param first integer
---@param last integer
---@return neap.Arrays
function survey.mean_frames(schema, data, first, last)
  local means = {}
  for _, part in ipairs(schema.parts) do
    local total = data:read(part.name, 1, first, last)
    for sequence = 2, schema.facts.training do
      total = total + data:read(part.name, sequence, first, last)
    end
    means[part.name] = total / schema.facts.training
  end
  return means
end

---Places all over the training set, few enough to read at once. None is a sequence's last frame.
---@param schema neap.Schema
---@return integer[] sequences
---@return integer[] frames
function survey.sample(schema)
  local facts, sequences, frames = schema.facts, {}, {}
  local count = math.min(SAMPLED_FRAMES, SAMPLED_NUMBERS / (arrays.count(facts.grid) * math.max(1, schema.channels)))
  count = math.max(3, math.floor(count))
  for i = 1, count do
    sequences[i], frames[i] = 1 + i % facts.training, math.ceil(i / count * (facts.frames - 1))
  end
  return sequences, frames
end

---A number that tells a sequence from others.
---@param schema neap.Schema
---@param data neap.Dataset
---@param sequence integer
---@return number
function survey.fingerprint(schema, data, sequence)
  local name, last = schema.parts[1].name, math.min(schema.facts.frames, data.frames)
  local frames = data:gather(name, { sequence, sequence }, { math.ceil(last / 2), last })
  return tensor.tensor(math.sqrt(tensor.sum_of_squares(frames))):item()
end

---The root mean square along an axis or of everything, and 1 where that is 0.
---@param values neap.Tensor
---@param axis integer?
---@return neap.Tensor
function survey.scale_of(values, axis)
  local scale = (values ^ 2):mean(axis):sqrt()
  return scale + (1 - scale:greater(0))
end

---Reads every frame of an array, which finds NaN before training does, and measures those of the training set. A
---velocity keeps its zero. Sums are of differences from a rough mean, so that a large one does not swamp them.
---@param schema neap.Schema
---@param data neap.Dataset
---@param part neap.Part
local function measure(schema, data, part)
  local name, scales, training = part.name, schema.normalisation, schema.facts.training
  local is_centred, axis = not (name == "velocity" and part.on_grid), not part.on_grid and 1 or nil
  local rough, mean, square = is_centred and scales.first[name] or tensor.tensor(0), tensor.tensor(0), tensor.tensor(0)
  rough = axis and rough or rough:mean()
  for sequence = 1, data.sequences do
    for first, last in schema:blocks(1, data.frames) do
      local frames, share = data:read(name, sequence, first, last), (last - first + 1) / (training * data.frames)
      if sequence <= training then
        frames = is_centred and frames - rough or frames
        mean = is_centred and mean + frames:mean(axis) * share or mean
        square = square + (frames * frames):mean(axis) * share
      end
    end
  end
  errors.check(square:is_finite(), "%s: '%s' is too large for float32 to square", data.path, name)
  errors.check(is_centred or square:any(), "%s: the velocity is zero throughout the training sequences", data.path)
  local scale = (square - mean * mean):relu():sqrt()
  scales.mean[name], scales.scale[name] = rough + mean, scale + (1 - scale:greater(0))
end

---Splits the sequences, and measures those for training.
---@param data neap.Dataset
---@param o table checked options
---@return neap.Schema
function survey.take(data, o)
  local facts = tree.merge(split(data, o), { frames = data.frames, dx = data.dx, dt = data.dt })
  facts.path, facts.fields, facts.grid =
    system.real_path(data.path), choose_fields(data, o.fields or data:has "velocity" and "velocity" or "all")
  facts.actions, facts.params = choose_inputs(data, o.inputs, facts.training)
  local schema = schemas.new(facts)
  local scales, firsts, conditions = schema.normalisation, survey.mean_frames(schema, data, 1, 1), {}
  for _, part in ipairs(schema.parts) do
    data:cache(part.name)
    scales.first[part.name] = firsts[part.name]:select(1, 1)
    measure(schema, data, part)
  end
  for sequence = 1, data.sequences do
    local joined = schema:join(schema:inputs(data, sequence))
    conditions[sequence] = sequence <= facts.training and joined or nil
  end
  for sequence = 1, facts.seen do
    scales.fingerprints[sequence] = survey.fingerprint(schema, data, sequence)
  end
  local all = tensor.concatenate(conditions)
  scales.condition_mean = all:mean(1)
  scales.condition_scale = survey.scale_of(all - scales.condition_mean, 1)
  if schema.has_velocity then
    local sample = data:gather("velocity", survey.sample(schema)) / scales.scale.velocity
    facts.curl = incompressible.location(sample, data.location)
  end
  facts.location = data.location or facts.curl
  return schema
end

---Raises unless a dataset has whichever of these sizes are given.
---@param data neap.Dataset
---@param cells integer[]? along x, y and z
---@param frames integer?
function survey.check_sizes(data, cells, frames)
  if cells then
    local sides = {}
    for _, size in ipairs(select(2, choose_fields(data, "all"))) do
      table.insert(sides, 1, size)
    end
    local has, needs = table.concat(sides, "x"), table.concat(cells, "x")
    errors.check(has == needs, "%s: has cells=%s, not %s", data.path, has, needs)
  end
  errors.check(data.frames == (frames or data.frames), "%s: has frames=%d, not %s", data.path, data.frames, frames)
end

---Raises unless a dataset has the arrays, the actions and the parameters that a model was made for.
---@param schema neap.Schema
---@param data neap.Dataset
function survey.check_match(schema, data)
  local facts, stored = schema.facts, data:params()
  for _, part in ipairs(schema.parts) do
    local has, needs = arrays.shape_text(data:shape(part.name)), arrays.shape_text(part.shape)
    errors.check(
      has == needs,
      "%s: a frame of %s has shape %s, but the model takes %s",
      data.path,
      part.name,
      has,
      needs
    )
  end
  if facts.actions > 0 and data.actions ~= facts.actions then
    errors.raise("%s: an action has %d numbers, but the model takes %d", data.path, data.actions, facts.actions)
  end
  for _, param in ipairs(facts.params) do
    local size = stored[param.name] and stored[param.name]:size() / data.sequences or 0
    local format = "%s: the parameter '%s' has %s, but the model takes %d"
    errors.check(size == param.size, format, data.path, param.name, text.count(size, "number"), param.size)
  end
  for _, scale in ipairs { "dx", "dt" } do
    if data[scale] and facts[scale] and math.abs(data[scale] / facts[scale] - 1) > 1e-4 then
      errors.raise("%s: %s is %g, but the model was trained at %g", data.path, scale, data[scale], facts[scale])
    end
  end
end

---How a dataset of the right shapes differs from the one that a schema was made for, if it does.
---@param schema neap.Schema
---@param data neap.Dataset
---@return string?
function survey.difference(schema, data)
  local facts = schema.facts
  if data.sequences < facts.seen or data.frames < facts.frames then
    return ("it has less than %d sequences of %d frames"):format(facts.seen, facts.frames)
  end
  for sequence = 1, facts.seen do
    local expected = schema.normalisation.fingerprints[sequence]
    if math.abs(survey.fingerprint(schema, data, sequence) - expected) > 1e-6 * expected then
      return ("sequence %d differs"):format(sequence)
    end
  end
end

return survey
