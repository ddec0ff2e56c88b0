-- Recording a scene: stepping its world, and storing the states as a dataset's frames.

local disk = require "neap.disk"
local errors = require "neap.errors"
local field = require "neap.field"
local host = require "neap.native.host"
local json = require "neap.json"
local layouts = require "neap.layout"
local options = require "neap.options"
local params = require "neap.params"
local particles = require "neap.particles"
local probe = require "neap.debug.probe"
local progress = require "neap.progress"
local random = require "neap.native.random"
local script = require "neap.script"
local seeding = require "neap.seeding"
local shards = require "neap.shards"
local states = require "neap.state"
local system = require "neap.native.system"
local tensor = require "neap.native.tensor"
local text = require "neap.text"
local tree = require "neap.tree"
local worlds = require "neap.world"
local writer = require "neap.writer"

local record = {}

local MAX_DEPTH = 16

---The most sequences that a dataset may have.
local MAX_SEQUENCES = 1000000

-- The dataset's own names, which a state's entries cannot take.
local RESERVED = { actions = true, params = true }

local function collect(node, prefix, found, depth)
  errors.check(depth < MAX_DEPTH, "the state contains itself")
  for _, key in ipairs(states.is_state(node) and states.names(node) or tree.keys(node)) do
    local path = prefix .. tostring(key)
    if not tostring(key):find "^_" and path ~= "time" and not found.unstored[path] then
      local value = node[key]
      errors.check(not RESERVED[path], "a state cannot have an entry '%s', since a dataset has its own", path)
      if field.is_field(value) or tensor.is_tensor(value) then
        found.arrays[path] = value
      elseif type(value) == "number" then
        found.numbers[path] = value
      elseif particles.is_set(value) then
        found.sets[path] = particles.public(value)
        found.arrays[path .. "/count"] = tensor.tensor(#value.id, "int64")
      elseif states.is_state(value) or type(value) == "table" and not getmetatable(value) then
        collect(value, path .. "/", found, depth + 1)
      end
    end
  end
end

---What a frame stores of a state, by path. Beside fields, plain numbers are a solver's statistics, and are left out.
---So is what the world lists as `unstored`, which is not even read, since that may derive it.
local function frame_of(take)
  local arrays, sets, numbers = {}, {}, {}
  collect(take.state, "", { arrays = arrays, sets = sets, numbers = numbers, unstored = take.world.unstored or {} }, 0)
  for _, value in pairs(arrays) do
    if field.is_field(value) then
      return arrays, sets
    end
  end
  for path, value in pairs(numbers) do
    arrays[path] = tensor.tensor(value)
  end
  return arrays, sets
end

local function check_state(method, state)
  if type(state) ~= "table" then
    errors.raise("world:%s must return a state, which is a table, but returned %s", method, errors.describe(state))
  end
  return state
end

---One sequence of a scene.
---@class neap.Take
---@field scene neap.Scene
---@field p table<string, any>
---@field world neap.World
---@field state neap.State the latest
---@field actions integer
---@field start number the time of the first frame
local Take = {}
Take.__index = Take

---Builds the scene's world and its initial state, under the seed.
---@param scene neap.Scene
---@param p table<string, any>
---@return neap.Take
function record.take(scene, p)
  random.seed(p.seed)
  local world = errors.call(scene.make_world, p)
  if type(world) ~= "table" and type(world) ~= "userdata" or tensor.is_tensor(world) then
    errors.raise("neap.scene: 'world' must return a world, but returned %s", errors.describe(world))
  end
  options.expect("neap.scene", "the world's 'initial'", world.initial, "function")
  options.expect("neap.scene", "the world's 'step'", world.step, "function")
  options.expect("neap.scene", "the world's 'dt'", world.dt, "positive")
  local actions = options.expect("neap.scene", "the world's 'actions'", world.actions or 0, "integer")
  errors.check(actions > 0 or not scene.action, "neap.scene: has an 'action', but its world declares no 'actions'")
  local state = check_state("initial", (errors.call(world.initial, world)))
  local start = type(state.time) == "number" and state.time or 0
  return setmetatable({ scene = scene, p = p, world = world, state = state, actions = actions, start = start }, Take)
end

---@param frame integer
---@return number
function Take:time(frame)
  return self.start + (frame - 1) * self.world.dt
end

---The layout of a dataset of such sequences.
---@param path string
---@param sequences integer
---@param description table<string, any> the parameters, as the attribute `params` gives them
---@param storage { float16: boolean?, compress: boolean? }?
---@return neap.Layout
function Take:layout(path, sequences, description, storage)
  local source, arrays, sets = self.scene.source or {}, frame_of(self)
  errors.check(next(arrays), "neap.scene: the state has no field, tensor or number to store")
  arrays.actions = self.actions > 0 and tensor.zeros { self.actions } or nil
  local attributes = { scene = source.name, script = source.text, dt = self.world.dt, version = host.version }
  attributes = tree.merge(self.world.attributes, attributes)
  attributes.params = json.encode(description, "params")
  attributes.render = next(self.scene.render) and json.encode(self.scene.render, "render") or nil
  for _, name in ipairs(tree.keys(arrays)) do
    if field.is_field(arrays[name]) and (name == "velocity" or not attributes.dx) then
      attributes.dx = arrays[name].dx
    end
  end
  local layout =
    { sequences = sequences, frames = self.p.frames, arrays = arrays, attributes = attributes, live = true }
  layout.sets = next(sets) and sets or nil
  layout.float16, layout.compress = storage and storage.float16, storage and storage.compress
  if not system.kind(path) and not system.kind(path .. ".segments") then
    layouts.check_space(path, layout)
  end
  layout.time = tensor.zeros({ layout.frames }, "float64")
  for frame = 1, layout.frames do
    layout.time[frame] = self:time(frame)
  end
  return layout
end

---Makes a frame from the state before it.
---@param frame integer
---@return neap.Tensor? action
function Take:step(frame)
  local action
  if self.scene.action then
    local t = type(self.state.time) == "number" and self.state.time or self:time(frame - 1)
    action = errors.call(self.scene.action, self.p, t, self.state)
  end
  action = self.actions > 0 and worlds.action("neap.scene", action, self.actions) or nil
  self.state = check_state("step", (errors.call(self.world.step, self.world, self.state, action)))
  return action
end

---Steps, and says in an error which frame was being made.
local function step_to(self, layout, sequence, frame)
  local ok, result = pcall(probe.call, "step", self.step, self, frame)
  if ok then
    return result
  elseif type(result) ~= "string" or host.interrupted() then
    error(result, 0)
  end
  local place = layout.sequences > 1 and ("sequence %d, frame %d"):format(sequence, frame) or "frame " .. frame
  error(("%s\n  while making %s (counting from 1); the frames before it are kept"):format(result, place), 0)
end

---Stores the state as a frame. No step made the first, so it repeats the second's action.
---@param output neap.Writer
---@param layout neap.Layout
---@param sequence integer
---@param frame integer
---@param action neap.Tensor?
function Take:store(output, layout, sequence, frame, action)
  local arrays, sets = frame_of(self)
  arrays.actions = action or layout.arrays.actions
  for name in pairs(layout.arrays) do
    if arrays[name] == nil then
      errors.raise("neap.scene: the state of frame %d has no '%s', which the first had", frame, name)
    end
  end
  for _, name in ipairs(tree.keys(arrays)) do
    output:write(name, sequence, frame, arrays[name])
  end
  if layout.sets then
    output:write_sets(sequence, frame, sets)
  end
  if action and frame == 2 then
    output:write("actions", sequence, 1, action)
  end
  output:advance((sequence - 1) * layout.frames + frame)
end

---Steps to a frame, unless it is the first, and stores it.
---@param output neap.Writer
---@param layout neap.Layout
---@param sequence integer
---@param frame integer
---@return neap.Tensor? action
function Take:record(output, layout, sequence, frame)
  local action = frame > 1 and step_to(self, layout, sequence, frame) or nil
  probe.call("store", self.store, self, output, layout, sequence, frame, action)
  return action
end

---Parameters as JSON can hold them.
---@param values table
---@return table
function record.describe(values)
  local description = {}
  for name, value in pairs(values) do
    description[name] = type(value) == "table" and record.describe(value) or params.storable(value)
  end
  return description
end

---The parameters of one sequence, and which of each varied one's values it has. The last name varies fastest.
local function sequence_params(scene, plan, sequence)
  local values, places, rest = tree.merge(plan.params), {}, sequence - 1
  local names = tree.keys(plan.vary)
  for i = #names, 1, -1 do
    local list = plan.vary[names[i]]
    places[names[i]], rest = rest % #list, math.floor(rest / #list)
    values[names[i]] = list[places[names[i]] + 1]
  end
  local p = params.resolve("neap.record", scene.params, values)
  p.seed = random.hash(p.seed, sequence)
  return p, places
end

---The arrays of /params. Text is stored as its place, from 0, in the list that the attribute `params` has.
local function params_by_sequence(scene, plan)
  local columns = { seed = {} }
  for sequence = 1, plan.sequences do
    local p, places = sequence_params(scene, plan, sequence)
    columns.seed[sequence] = p.seed
    for name, place in pairs(places) do
      local value = p[name]
      errors.check(params.storable(value) == value, "neap.record: '%s' cannot vary up to infinity", name)
      columns[name] = columns[name] or {}
      columns[name][sequence] = type(value) == "string" and place or value == true and 1 or value or 0
    end
  end
  for name, column in pairs(columns) do
    local kind = scene.params[name].type
    columns[name] = tensor.tensor(column, (kind == "number" or kind == "vector") and "float64" or "int64")
  end
  return columns
end

local function count_combinations(vary)
  local count = 1
  for _, values in pairs(vary) do
    count = count * #values
  end
  return count
end

---Why sequences cannot vary in this way, if they cannot.
---@param vary table<string, any[]>
---@param sequences integer
---@return string?
function record.fault(vary, sequences)
  for _, name in ipairs(tree.keys(vary)) do
    if type(vary[name]) ~= "table" or #vary[name] == 0 then
      return ("'%s' needs a list of values"):format(name)
    end
  end
  local combinations = count_combinations(vary)
  if sequences > MAX_SEQUENCES then
    return ("a dataset has at most %d sequences"):format(MAX_SEQUENCES)
  elseif vary.frames then
    return "'frames' cannot vary, since a dataset's sequences have one length"
  elseif combinations > sequences then
    return ("%s cannot cover %s of values"):format(
      text.count(sequences, "sequence"),
      text.count(combinations, "combination")
    )
  end
end

local function check_alike(take, layout, sequence)
  local velocity, attributes = take.state.velocity, layout.attributes or {}
  if take.world.dt ~= attributes.dt or field.is_field(velocity) and velocity.dx ~= attributes.dx then
    errors.raise("neap.record: sequence %d has another dt or cell size than the first, but a dataset has one", sequence)
  end
end

---Fills a dataset that starts at sequence `first` of the plan. `found` are shards that hold some already.
local function record_sequences(scene, plan, layout, output, first, found)
  local frames = layout.frames
  local skipped = math.floor(output.frames_done / frames)
  local meter = progress.new("dataset", layout.sequences * frames, skipped * frames)
  for sequence = skipped + 1, layout.sequences do
    if found[sequence] then
      shards.copy(found[sequence], output, layout, sequence)
    else
      local take = record.take(scene, (sequence_params(scene, plan, first + sequence - 1)))
      check_alike(take, layout, first + sequence - 1)
      local key = seeding.key()
      for frame = 1, frames do
        seeding.restart(key, frame)
        take:record(output, layout, sequence, frame)
        meter:update(output.frames_done)
      end
    end
  end
  meter:finish()
end

---Returns the file that it wrote, if any.
local function write_dataset(scene, plan, layout)
  local path, first, found = plan.out, 1, {} ---@type string?, integer?, table
  if plan.shard then
    path, layout, first = shards.part(plan.out, layout, plan.shard)
  else
    found = shards.find(plan.out, layout)
  end
  if path and layout then
    writer.write(path, layout, function(output)
      record_sequences(scene, plan, layout, output, first, found)
    end)
  end
  if next(found) then
    shards.remove(plan.out, found)
  end
  return path
end

local PLAN = {
  out = { "string", required = true },
  sequences = { "count", required = true },
  params = { "table", default = {} },
  vary = { "table", default = {} },
  resume = { "boolean", default = false },
  float16 = { "boolean", default = false },
  compress = { "boolean", default = false },
}

---@class neap.RecordOptions
---@field out string
---@field sequences integer
---@field params table<string, any>? for all sequences; each one's seed is hashed from `seed` and its index
---@field vary table<string, any[]>? lists of values, whose combinations the sequences cycle through
---@field resume boolean? keep the whole sequences that `out` holds from the same call
---@field float16 boolean? store the fields in half precision
---@field compress boolean? without loss

---As record.dataset, for the command line.
---@param scene neap.Scene|string
---@param given neap.RecordOptions
---@param announce fun(layout: neap.Layout)? called before anything is written
---@param shard integer[]? only this part, of this many
---@return string? path of the file
function record.perform(scene, given, announce, shard)
  local plan, key = options.read("neap.record", given, PLAN), seeding.key()
  scene = type(scene) == "string" and script.load(scene) or scene
  errors.check(script.kind(scene) == "scene", "neap.record: needs a scene, but got %s", errors.describe(scene))
  ---@cast scene neap.Scene
  local fault = record.fault(plan.vary, plan.sequences)
  errors.check(not fault, "neap.record: %s", fault)
  system.make_folder(disk.folder_of(plan.out))
  local description = record.describe(tree.merge(params.resolve("neap.record", scene.params, plan.params), plan.vary))
  local first = sequence_params(scene, plan, 1)
  local layout = record.take(scene, first):layout(plan.out, plan.sequences, description, plan)
  if announce then
    announce(layout)
  end
  -- A value that the scene refuses should fail now, and not hours into the dataset.
  for sequence = 2, count_combinations(plan.vary) do
    check_alike(record.take(scene, (sequence_params(scene, plan, sequence))), layout, sequence)
  end
  layout.params, layout.resume = params_by_sequence(scene, plan), plan.resume
  plan.shard = shard
  local path = write_dataset(scene, plan, layout)
  random.seed(key)
  return path
end

---Records a scene's sequences in a dataset. The caller's random numbers do not depend on how many were resumed.
---@param scene neap.Scene|string a scene, a bundled one's name, or a file
---@param given neap.RecordOptions
---@return string path of the file
function record.dataset(scene, given)
  return (assert(record.perform(scene, given)))
end

return record
