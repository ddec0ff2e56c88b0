-- Files that hold a frame each, as mantaflow's scenes save them: density_0001.uni, vel_0001.uni, ... A pattern names
-- one field, a folder has all of its own, and a folder of such folders has a sequence for each.

local errors = require "neap.errors"
local formats = require "neap.formats"
local sequence = require "neap.sequence"
local sources = require "neap.data.source"
local stores = require "neap.data.store"
local system = require "neap.native.system"
local tree = require "neap.tree"

local numbered = {}

local EXTENSIONS = { ".uni", ".npz", ".npy" }

---Returns what `use` makes of the frame in a file, or nil if it holds no field.
local function with_frame(path, given, use)
  local source, store = formats.find(path, given)
  return stores.using(assert(store), function()
    local is_frame = not source or source.sequences * source.frames == 1
    errors.check(is_frame, "%s: holds several frames, where one is expected; --axes may help", path)
    return source and use(source)
  end)
end

local function identity(source)
  return source
end

---A field with no name of its own takes that of its files.
local function name_of(pattern, name, first, given)
  local stem = pattern.before:match "^(.-)[-_.]*$"
  local is_nameless = first.tracks[name].stored:find "^arr_0 " or first.tracks[name].stored:find "^data "
  return name ~= "velocity" and is_nameless and not given.name and stem ~= "" and stem or name
end

local function add_tracks(source, pattern, given)
  local series = sequence.open(pattern)
  local first = with_frame(series.files[series.first], given, identity)
  if not first then
    return source:assume("%s holds no field, and is left out", pattern.text)
  end
  for number = series.first, series.last, series.step do
    errors.check(series.files[number], "%s: the file of frame %d is missing", pattern.text, number)
    source.size = source.size + select(2, system.kind(series.files[number]))
  end
  local count = (series.last - series.first) / series.step + 1
  source.frames, source.longest = math.min(source.frames, count), math.max(source.longest, count)
  errors.check(
    (source.start or series.first) == series.first,
    "%s: starts at another frame than the rest",
    pattern.text
  )
  source.start, source.kind = series.first, "numbered files, each a " .. first.kind
  source.dx, source.units = source.dx or first.dx, source.units or first.units
  for _, words in ipairs(first.assumed) do
    source.notes[words] = true
  end
  for name, example in pairs(first.tracks) do
    local own = name_of(pattern, name, first, given)
    own = source.tracks[own] and pattern.before .. name or own
    source.location = own == "velocity" and first.location or source.location
    local stored = pattern.text:match "[^/]*$" .. ": " .. example.stored
    source.tracks[own] = sources.framewise(example, stored, function(_, frame)
      local path = series.files[series.first + (frame - 1) * series.step]
      local values = with_frame(path, given, function(part)
        return sources.like(path, name, part.tracks[name], example).read(1, 1, 1)
      end)
      return (errors.check(values, "%s: holds no field", path))
    end)
  end
end

local function patterns_in(folder)
  local patterns = {}
  for _, extension in ipairs(EXTENSIONS) do
    for _, text in ipairs(sequence.found_in(folder, extension)) do
      patterns[#patterns + 1] = not text:find "/%.[^/]*$" and sequence.pattern(text) or nil
    end
  end
  return patterns
end

local function open(path, patterns, given)
  local source = sources.new { frames = math.huge, longest = 0, notes = {} } ---@type any
  for _, pattern in ipairs(patterns) do
    add_tracks(source, pattern, given)
  end
  errors.check(next(source.tracks), "%s: none of its files holds a field", path)
  for _, words in ipairs(tree.keys(source.notes)) do
    source:assume("%s", words)
  end
  source:note_cut(source.longest)
  return source
end

---@param path string
---@param given table
---@return neap.DataSource?
function numbered.collect(path, given)
  local is_folder, folders = system.kind(path) == "folder", {}
  local patterns = is_folder and patterns_in(path) or { formats.of(path, "open") and sequence.pattern(path) }
  if patterns[1] then
    return open(path, patterns, given)
  end
  for _, name in ipairs(is_folder and system.list(path) or {}) do
    folders[#folders + 1] = patterns_in(path .. "/" .. name)[1] and path .. "/" .. name
  end
  table.sort(folders, function(a, b)
    return #a < #b or #a == #b and a < b
  end)
  return folders[1]
    and sources.join(folders, function(folder)
      return open(folder, patterns_in(folder), given)
    end)
end

return numbered
