-- Arrays whose files do not say what their axes are. The user says, or else the shape decides.

local arrays = require "neap.data.arrays"
local named = require "neap.data.named"
local sources = require "neap.data.source"
local tree = require "neap.tree"

local bare = {}

local LETTERS = { s = "sequence", t = "frame", z = "z", y = "y", x = "x", c = "component", ["-"] = "-" }

-- Names that mean something else than a scalar field.
local RESERVED = { velocity = true, actions = true, time = true, params = true }

-- By rank. Scalars with a last axis of one are mantaflow's, which has a z even in 2D.
local GUESSES = {
  [1] = { [3] = "yx-", [4] = "zyx-", [5] = "tzyx-", [6] = "stzyx-" },
  [2] = { [3] = "yxc", [4] = "tyxc", [5] = "styxc" },
  [3] = { [4] = "zyxc", [5] = "tzyxc", [6] = "stzyxc" },
  other = { [2] = "yx", [3] = "tyx", [4] = "styx", [5] = "stzyx" },
}

---The axes that a text such as "t,y,x,c" names, or what is wrong with it.
---@param letters string
---@return neap.AxisName[]?
---@return string? fault the rest of a sentence
function bare.parse_axes(letters)
  local axes, seen = {}, {}
  for letter in letters:gmatch "[^,%s]" do
    if not LETTERS[letter] or seen[letter] and letter ~= "-" then
      return nil, ("must name each axis once, by s, t, z, y, x, c or -, but is '%s'"):format(letters)
    end
    axes[#axes + 1], seen[letter] = LETTERS[letter], true
  end
  if not seen.x or seen.z and not seen.y then
    return nil, ("must have x, y x or z y x, but is '%s'"):format(letters)
  end
  return axes
end

---A field on a grid, from an array with known axes. A grid of one layer is 2D, and its vectors lose their z.
---@param store neap.Store
---@param name string
---@param axes neap.AxisName[]
---@return neap.Track
---@return integer sequences
---@return integer frames
function bare.view(store, name, axes)
  local array, place = store:array(name), arrays.inverse(axes)
  local shape = { unpack(array.shape) }
  axes = { unpack(axes) }
  if shape[place.z] == 1 then
    axes[place.z] = "-"
    if shape[place.component] == 3 then
      shape[place.component] = 2
    end
  end
  local track = sources.view(store, name, axes, nil, arrays.cropped(array, shape))
  return track, shape[place.sequence] or 1, shape[place.frame] or 1
end

---@param track neap.Track
---@param axes neap.AxisName[]
local function is_vector(track, axes)
  return arrays.inverse(axes).component and track.shape[#track.shape] == #track.shape - 1
end

---The one array of a file that can be a field.
local function only_field(store)
  local found = {}
  for _, name in ipairs(tree.keys(store.arrays)) do
    found[#found + 1] = #store.arrays[name].shape >= 2 and name or nil
  end
  return store.arrays.velocity and "velocity" or #found == 1 and found[1] or nil
end

---An array's name without its groups, unless something else has that.
local function short_name(source, store, name)
  local short = name:match "[^/]*$"
  return (store.arrays[short] or source.tracks[short] or RESERVED[short]) and name or short
end

---Other arrays that have the velocity's axes, less its components, are scalars on its grid. They join `names`.
local function add_scalars(source, store, names, axes)
  local scalar_axes, shape, is_taken = {}, {}, arrays.inverse(names)
  for i, axis in ipairs(axes) do
    if axis ~= "component" then
      scalar_axes[#scalar_axes + 1], shape[#shape + 1] = axis, store.arrays[names[1]].shape[i]
    end
  end
  for _, name in ipairs(tree.keys(store.arrays)) do
    local fits = arrays.shape_text(store.arrays[name].shape) == arrays.shape_text(shape)
    if fits and not (is_taken[name] or source.tracks[name]) then
      source.tracks[short_name(source, store, name)], names[#names + 1] = bare.view(store, name, scalar_axes), name
    end
  end
end

---A vector field whose components are an array each.
---@param store neap.Store
---@param names string[]
---@param axes neap.AxisName[] of each
---@return neap.Track
local function stack_components(store, names, axes)
  store:check(not arrays.inverse(axes).component, "the axes of a component, such as '%s', cannot include c", names[1])
  local tracks, needs = {}, arrays.shape_text(store.arrays[names[1]].shape)
  for i, name in ipairs(names) do
    local has = arrays.shape_text(store.arrays[name].shape)
    store:check(has == needs, "'%s' has shape %s, but '%s' has %s", name, has, names[1], needs)
    tracks[i] = bare.view(store, name, axes)
  end
  local dim = #tracks[1].shape
  store:check(#names == dim, "a vector on a grid in %dD has %d components, but %d are named", dim, dim, #names)
  return sources.stacked(tracks)
end

---Nil if there is no telling.
---@param store neap.Store
---@param given { axes: string?, array: string?, name: string? }
---@return neap.DataSource?
function bare.interpret(store, given)
  local names = given.array and store:listed(given.array) or { only_field(store) }
  local name = names[1]
  store:check(name or not given.axes, "has several arrays; say which with the option 'array'")
  local shape = name and store.arrays[name].shape or {}
  local telling = #names == 1 and GUESSES[shape[#shape]] and GUESSES[shape[#shape]][#shape]
  local letters = given.axes or telling or GUESSES.other[#shape]
  store:check(letters or not given.array, "'%s' has shape %s; give its axes", name, arrays.shape_text(shape))
  if not (name and letters) or arrays.count(shape) == 0 and not given.axes then
    return nil
  end
  local axes = assert(bare.parse_axes(letters))
  local track, sequences, frames = bare.view(store, name, axes)
  local source = sources.over(store, { sequences = sequences, frames = frames })
  track = #names > 1 and stack_components(store, names, axes) or track
  local is_nameless = name == "data" or name == "arr_0"
  local role = given.name
    or (#names > 1 or is_vector(track, axes)) and "velocity"
    or is_nameless and telling and not given.axes and "density"
    or short_name(source, store, name)
  source.tracks[role] = track
  source.is_doubtful = not (given.axes or given.array or given.name or telling and (is_nameless or name == "velocity"))
  if not given.axes then
    source:assume("the axes are [%s], by the shape; --axes says otherwise", table.concat(axes, ", "))
  end
  if role ~= name and not given.name then
    source:assume("'%s' is the %s; --name says otherwise", table.concat(names, ","), role)
  end
  source:assume "row 0 is the bottom"
  add_scalars(source, store, names, axes)
  named.read_inputs(source, store)
  named.read_scales(source, store)
  source:set_time(store.arrays.time)
  source:note_unused(store, unpack(names))
  return source
end

return bare
