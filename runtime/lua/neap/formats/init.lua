-- The file formats. Each is a module in this folder, with whichever parts of neap.Format it has, and a line below.

local disk = require "neap.disk"
local errors = require "neap.errors"
local stores = require "neap.data.store"
local system = require "neap.native.system"

local formats = {}

---@class neap.Format
---@field open (fun(path: string): neap.Store)? lists a file's arrays
---@field write (fun(path: string, arrays: table, attributes: neap.Attributes, layers: table<string, neap.Layer>?))?
---@field interpret (fun(store: neap.Store): neap.DataSource?)? makes a dataset of a file's arrays, if they are its kind
---@field collect (fun(path: string, given: table): neap.DataSource?)? makes a dataset of a folder or pattern, likewise
---@field export (fun(path: string, data: neap.Dataset, given: table): string[], integer?)? writes a dataset; gives
---notes, and how many sequences it wrote if not all
---@field takes string[]? the options of `neap convert` that only `export` has a use for

-- Each name, and the extensions that stand for it. Formats are offered a file or folder in this order.
local FORMATS = {
  { "well" },
  { "pdebench" },
  { "deep_fluids" },
  { "phiflow" },
  { "hdf5", ".h5", ".hdf5" },
  { "npy", ".npy" },
  { "npz", ".npz" },
  { "safetensors", ".safetensors" },
  { "uni", ".uni" },
  { "vtkhdf", ".vtkhdf" },
  { "vdb", ".vdb" },
  { "ply", ".ply" },
  { "obj", ".obj" },
  { "png", ".png" },
  { "mp4", ".mp4" },
  { "numbered" },
}

---@param name string
---@return neap.Format
function formats.get(name)
  return (require("neap.formats." .. name))
end

---The name of the format that a path's extension stands for, if that has one of these parts.
---@param path string
---@param ... string
---@return string?
function formats.of(path, ...)
  for _, format in ipairs(FORMATS) do
    for i = 2, #format do
      for _, part in ipairs(format[i] == disk.extension(path) and { ... } or {}) do
        if formats.get(format[1])[part] then
          return format[1]
        end
      end
    end
  end
end

---The formats that have one of these parts.
---@param ... string
---@return string[] names
---@return string extensions as in ".h5, .npz or .uni"
function formats.with(...)
  local names, extensions = {}, {}
  for _, format in ipairs(FORMATS) do
    for _, part in ipairs { ... } do
      if formats.get(format[1])[part] and names[#names] ~= format[1] then
        names[#names + 1] = format[1]
        extensions[#extensions + 1] = format[2] and table.concat(format, ", ", 2)
      end
    end
  end
  return names, (table.concat(extensions, ", "):gsub(", ([^,]*)$", " or %1"))
end

---Opens a file as arrays. One of no known extension is tried as HDF5, which goes by many.
---@param path string
---@return neap.Store
function formats.open(path)
  local name = formats.of(path, "open")
  if name then
    return formats.get(name).open(path)
  end
  local ok, store = pcall(formats.get("hdf5").open, path)
  if not ok and tostring(store):find "not an HDF5 file$" then
    errors.raise("%s, and its name does not end in %s", store, (select(2, formats.with "open")))
  end
  return ok and store or error(store, 0)
end

local function first_to_take(part, ...)
  for _, name in ipairs((formats.with(part))) do
    local source = formats.get(name)[part](...)
    if source then
      return source
    end
  end
end

local function interpret_layout(store, given)
  local named, bare = require "neap.data.named", require "neap.data.bare"
  if given.axes or given.array then
    return bare.interpret(store, given)
  end
  local source = not store.attributes.frames_done and first_to_take("interpret", store)
  if source then
    return source
  elseif named.is_meant(store) then
    return named.interpret(store)
  end
  return not store.file and bare.interpret(store, given) or nil
end

---Files an array under the name that Neap's layout has for it.
local function rename(store, from, to)
  store:check(from == to or not store.arrays[to], "'%s' cannot become '%s', which the file has already", from, to)
  store.arrays[from], store.arrays[to] = nil, store.arrays[from]
end

local function interpret(store, given)
  local params = given.params and store:listed(given.params) or {}
  for _, name in ipairs(params) do
    rename(store, name, "params/" .. name:match "[^/]*$")
  end
  if given.actions then
    local names = store:listed(given.actions)
    store:check(#names == 1, "the actions must be one array, but '%s' names %d", given.actions, #names)
    rename(store, names[1], "actions")
  end
  local source = interpret_layout(store, given)
  if source then
    for _, name in ipairs(params) do
      local format = "the parameter '%s' must have an entry for each of the %d sequences"
      store:check(source.params[name:match "[^/]*$"], format, name, source.sequences)
    end
    local format = "the actions '%s' must have an entry for each of the %d sequences and %d frames"
    store:check(not given.actions or source.tracks.actions, format, given.actions, source.sequences, source.frames)
  end
  return source
end

---The dataset at a path, and the file's arrays if it is one file. Closing either closes both.
---@param path string a file, a folder, a run's folder, or a pattern of numbered files
---@param given neap.DatasetOptions
---@return neap.DataSource? source nil if the file is no dataset
---@return neap.Store?
function formats.find(path, given)
  local kind = system.kind(path)
  if kind == "folder" and system.kind(path .. "/frames.h5") then
    path = path .. "/frames.h5"
  elseif not kind and system.kind(path .. ".segments") then
    errors.raise("%s: is still in segments; the command that began it finishes it with --resume", path)
  elseif kind == "folder" or not kind then
    local source = first_to_take("collect", path, given)
    local format = "%s: the folder holds no run, no dataset of The Well or Deep Fluids, and no numbered files"
    errors.check(source or not kind, format, path)
    if source then
      local fault = "%s: 'params' and 'actions' name arrays of a dataset that is one file"
      stores.guard(source, errors.check, not (given.params or given.actions), fault, path)
      return source
    end
  end
  local store = formats.open(path)
  return stores.guard(store, interpret, store, given), store
end

return formats
