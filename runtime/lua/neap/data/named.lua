-- Neap's own layout of a dataset, in a file of any format: arrays [sequence, frame, ...] with agreed names.

local arrays = require "neap.data.arrays"
local errors = require "neap.errors"
local json = require "neap.json"
local options = require "neap.options"
local ragged = require "neap.data.ragged"
local sources = require "neap.data.source"
local tree = require "neap.tree"

local named = {}

local shape_text = arrays.shape_text

local REMEDY = "; neap convert makes one, given the field's --array and --axes, as in --array u,v --axes s,t,y,x"

local function is_param(name)
  return name:find "^params/"
end

local function is_velocity(shape)
  return (#shape == 5 or #shape == 6) and shape[#shape] == #shape - 3
end

---Whether a file is meant to be in this layout.
---@param store neap.Store
---@return boolean
function named.is_meant(store)
  local velocity = store.arrays.velocity
  return store.attributes.frames_done ~= nil
    or store.arrays["particles/offsets"] ~= nil
    or velocity ~= nil and (store.file and #velocity.shape >= 5 or is_velocity(velocity.shape))
end

---The name of the array that sets the counts of sequences and frames. Only a file of Neap's may have no velocity.
local function leader_of(store, has_particles)
  local velocity, names = store.arrays.velocity, tree.keys(store.arrays)
  local is_own = store.attributes.frames_done or has_particles
  if store.skipped.velocity and store.file then
    store.file:open_frames "velocity" -- says why it is no array of numbers
  end
  for _, name in ipairs(not velocity and is_own and names or {}) do
    if #store.arrays[name].shape >= 2 and not is_param(name) then
      return name
    end
  end
  if not velocity then
    local hint = errors.suggestion("velocity", { unpack(names, 1, math.min(#names, 8)) })
    store:check(false, "not a dataset, since it has no array 'velocity' %s%s", hint, REMEDY)
  end
  local shape = velocity.shape
  local format = "'velocity' has shape %s, but must be [sequence, frame, y, x, 2] or [sequence, frame, z, y, x, 3]%s"
  local remedy = "; neap convert reorders it, given its --axes, as in s,t,c,y,x"
  store:check(is_own and #shape >= 2 or is_velocity(shape), format, shape_text(shape), remedy)
  store:check(math.min(unpack(shape)) > 0, "'velocity' is empty (shape %s)", shape_text(shape))
  return "velocity"
end

---The shape that the layout demands of an array, where it demands one.
local function required_shape(name, shape, leader, lead)
  if name == "time" then
    return { lead[2] }
  elseif name == "actions" then
    return { lead[1], lead[2], shape[3] }
  elseif name == "density" and leader == "velocity" and #lead > 4 then
    return { unpack(lead, 1, #lead - 1) }
  elseif is_param(name) then
    return { lead[1], unpack(shape, 2) }
  end
end

local function axes_text(name, shape, grid)
  local axes = { "sequence", "frame" }
  local is_field = #grid > 0 and shape_text { unpack(shape, 1, #grid) } == shape_text(grid)
  for i = 1, #shape do
    local axis = is_field and sources.XYZ[#grid + 1 - i]
    axes[#axes + 1] = axis or name == "actions" and "action" or i == #shape and "component" or "entry"
  end
  return table.concat(axes, ", ")
end

local function track_of(name, array, grid)
  local shape = name == "actions" and { array.shape[3] or 1 } or { unpack(array.shape, 3) }
  local function read(sequence, first, last)
    local starts, sizes = arrays.origin(#array.shape), { 1, last - first + 1, unpack(array.shape, 3) }
    starts[1], starts[2] = sequence, first
    return array.read(starts, sizes):reshape { sizes[2], unpack(shape) }
  end
  local axes = axes_text(name, { unpack(array.shape, 3) }, grid)
  local stored = ("[%s] as [%s]"):format(table.concat(array.shape, ", "), axes)
  return { shape = shape, type = array.type, stored = stored, read = read, frames = array.frames }
end

---Finds the arrays of frames. Others, such as coordinates or a mask, are passed over.
local function find_tracks(source, store, leader)
  local lead = store.arrays[leader].shape
  local grid = is_velocity(lead) and { unpack(lead, 3, #lead - 1) } or #lead <= 5 and { unpack(lead, 3) } or {}
  for _, name in ipairs { "time", "actions", "density" } do
    local is_other = (store.skipped[name] or store.groups[name]) and required_shape(name, {}, leader, lead)
    store:check(not is_other, "'%s' is not an array of numbers in this file", name)
  end
  for _, name in ipairs(tree.keys(store.arrays)) do
    local array = store.arrays[name]
    local required = required_shape(name, array.shape, leader, lead)
    if required and shape_text(required) ~= shape_text(array.shape) then
      local format = "'%s' has shape %s, but '%s' of shape %s calls for %s"
      store:check(false, format, name, shape_text(array.shape), leader, shape_text(lead), shape_text(required))
    elseif is_param(name) then
      source.params[name:sub(#"params/" + 1)] = array
    elseif array.shape[1] == source.sequences and array.shape[2] == source.frames then
      source.tracks[name] = track_of(name, array, #grid > 1 and grid or {})
    end
  end
end

---Takes the actions and the parameters of a file whose fields are laid out otherwise, where their shapes fit.
---@param source neap.DataSource
---@param store neap.Store
function named.read_inputs(source, store)
  for name, array in pairs(store.arrays) do
    local fits = array.shape[1] == source.sequences
    if fits and is_param(name) then
      source.params[name:sub(#"params/" + 1)] = array
    elseif fits and name == "actions" and array.shape[2] == source.frames and #array.shape <= 3 then
      source.tracks.actions = source.tracks.actions or track_of(name, array, {})
    end
  end
end

---Leaves out what a writer has not reached: whole sequences remain, or else the start of the first.
local function keep_frames_done(source, store)
  local done = store.attributes.frames_done
  if done ~= nil and options.expect(store.path, "frames_done", done, "integer") < source.sequences * source.frames then
    store:check(done > 0, "the dataset is unfinished, and holds no frame yet")
    source.sequences, source.frames = math.max(1, math.floor(done / source.frames)), math.min(source.frames, done)
    source.is_unfinished = true
  end
end

---An attribute, or else an array of one number, which is how NumPy's users store one.
local function scale_of(store, name)
  local array, value = store.arrays[name], store.attributes[name]
  value = value or array and arrays.count(array.shape) == 1 and arrays.whole(array):item() or nil
  return value and options.expect(store.path, "the attribute " .. name, value, "positive")
end

---Reads what a file says of its scales and its samples.
---@param source neap.DataSource
---@param store neap.Store
function named.read_scales(source, store)
  local attributes = store.attributes
  source.dx, source.dt = scale_of(store, "dx"), scale_of(store, "dt")
  local location = store.file and store.arrays.velocity and store.file:attributes("velocity").location
  location = location or not store.file and attributes.location
  source.location = location and options.choose(store.path, "the velocity's location", location, { "face", "cell" })
    or nil
  source.units = type(attributes.units) == "string" and attributes.units or not source.dx and sources.UNSTATED or nil
  if type(attributes.spacing) == "string" and attributes.frames_done then
    source.spacing = options.expect(store.path, "the spacing", json.decode(attributes.spacing, store.path), "table")
    for _, step in ipairs(source.spacing) do
      options.expect(store.path, "each spacing", step, "positive")
    end
  end
end

---Raises unless the file is in this layout.
---@param store neap.Store
---@return neap.DataSource
function named.interpret(store)
  local sets = ragged.take_from(store)
  local leader = leader_of(store, next(sets) ~= nil)
  local shape = store.arrays[leader].shape
  local source = sources.over(store, { sequences = shape[1], frames = shape[2], time = store.arrays.time })
  source.kind = store.kind .. " in Neap's layout"
  source.sets = sets
  find_tracks(source, store, leader)
  keep_frames_done(source, store)
  named.read_scales(source, store)
  source:note_unused(store)
  return source
end

return named
