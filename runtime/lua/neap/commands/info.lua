-- `neap info`

local arrays = require "neap.data.arrays"
local dataset = require "neap.dataset"
local disk = require "neap.disk"
local faults = require "neap.data.faults"
local formats = require "neap.formats"
local grids = require "neap.data.grid"
local reading = require "neap.commands.reading"
local sequence = require "neap.sequence"
local stores = require "neap.data.store"
local system = require "neap.native.system"
local text = require "neap.text"
local tree = require "neap.tree"

local MAX_VALUE_BYTES = 400
local MESHES = { [".obj"] = true, [".stl"] = true }

local printable = text.printable

local function attribute_text(value)
  if type(value) ~= "string" then
    return type(value) == "number" and text.rounded(value, 9) or tostring(value)
  elseif value:find "\n." then
    return ("(%s of text)"):format(text.count(select(2, value:gsub("[^\n]*\n?", "")) - 1, "line"))
  end
  return printable(#value > MAX_VALUE_BYTES and value:sub(1, MAX_VALUE_BYTES) .. "..." or value)
end

local function dataset_line(data)
  local kind = data.finished and "dataset of" or "unfinished dataset with"
  return ("%s: %s %s, %s"):format(data.path, kind, dataset.extent(data), text.bytes(data.source.size))
end

---One line about a dataset.
---@param path string
---@return string
local function headline(path)
  return (stores.using(dataset.open_quietly(path), dataset_line))
end

local function print_section(title, rows)
  local clean = {}
  for i, row in ipairs(rows) do
    clean[i] = {}
    for j, cell in ipairs(type(row) == "table" and row or { row }) do
      clean[i][j] = printable(cell)
    end
  end
  if #rows > 0 then
    print((title and ("\n%s:\n"):format(title) or "") .. text.columns(clean, "  "))
  end
end

local function print_attributes(title, attributes, lists)
  local rows, all = {}, tree.merge(attributes)
  for name, words in pairs(lists or {}) do
    all[name] = table.concat(words, ", ")
  end
  for i, name in ipairs(tree.keys(all)) do
    rows[i] = { name, attribute_text(all[name]) }
  end
  print_section(title, rows)
end

local function dataset_rows(data)
  local rows, shape, cells, steps = { { "format", data.format } }, grids.shape_of(data), {}, {}
  local function add(name, value, unit)
    rows[#rows + 1] = { name, value and value .. (unit and not data.units and " " .. unit or "") or "not stated" }
  end
  for axis = 1, shape and #shape or 0 do
    cells[axis] = assert(shape)[#shape + 1 - axis]
  end
  if shape then
    add("cells", ("%s (%s)"):format(table.concat(cells, "x"), ("x, y, z"):sub(1, 3 * #cells - 2)))
  end
  local places = { face = "on low faces", cell = "at cell centres" }
  local has_velocity = data:has "velocity"
  if has_velocity then
    add("velocity", places[data.location] or "location not stated")
  end
  if shape and #data.names > (has_velocity and 1 or 0) + math.min(data.actions, 1) then
    add("scalars", places.cell)
  end
  for i, step in ipairs(data.spacing or { data.dx }) do
    steps[i] = text.rounded(step)
  end
  add("units", data.units or "SI: m, s, m/s")
  add(data.spacing and "spacing" or "dx", steps[1] and table.concat(steps, " x "), "m")
  add("dt", data.dt and text.rounded(data.dt), "s")
  add("actions", data.actions > 0 and text.count(data.actions, "number") or "none")
  return rows
end

local function array_row(name, array)
  return { name, array.type, "[" .. table.concat(array.shape, ", ") .. "]" }
end

local function add_skipped(rows, store)
  for _, name in ipairs(tree.keys(store and store.skipped or {})) do
    rows[#rows + 1] = { name, "skipped", ("(it %s)"):format(store.skipped[name]) }
  end
  return rows
end

local function describe_dataset(data, store, all)
  local source, rows = data.source, {}
  print(dataset_line(data))
  print_section(nil, dataset_rows(data))
  for i, name in ipairs(data.names) do
    rows[i] = { name, source.tracks[name].type, source.tracks[name].stored }
  end
  for _, name in ipairs(tree.keys(source.sets or {})) do
    rows[#rows + 1] = { name, "set", table.concat(tree.keys(data:particles(1, 1, name)), ", ") }
  end
  rows[#rows + 1] = source.time and array_row("time", source.time)
  for _, name in ipairs(tree.keys(source.params)) do
    rows[#rows + 1] = array_row("params/" .. name, source.params[name])
  end
  print_section("arrays", add_skipped(rows, store))
  print_attributes("attributes", data.attributes, store and store.lists)
  print_section("assumed", data.assumed)
  local warnings, seen = faults.of_dataset(data, all)
  local total = data.sequences * data.frames
  print_section("warnings", warnings)
  if seen < total then
    print(("\nLooked at %.0f of the %.0f frames; --all looks at every one."):format(seen, total))
  end
end

local function describe_arrays(store, all)
  local rows, numbers = {}, 0
  for i, name in ipairs(tree.keys(store.arrays)) do
    rows[i], numbers = array_row(name, store.arrays[name]), numbers + arrays.count(store.arrays[name].shape)
  end
  local counts = ("%s in %s"):format(text.count(numbers, "number"), text.count(#rows, "array"))
  local kind = store.attributes.model and "model" or store.kind
  print(("%s: %s with %s, %s"):format(store.path, kind, counts, text.bytes(store.size)))
  print_section("arrays", add_skipped(rows, store))
  print_attributes("attributes", store.attributes, store.lists)
  print_section("warnings", faults.of_arrays(store, all))
end

local function describe_mesh(path)
  local low, high = require("neap.shape").public.mesh(path):bounds()
  local rows = { { "", "from", "to", "size" } }
  for axis, name in ipairs { "x", "y", "z" } do
    rows[axis + 1] = { name, text.rounded(low[axis]), text.rounded(high[axis]), text.rounded(high[axis] - low[axis]) }
  end
  print(("%s: triangle mesh, %s"):format(path, text.bytes((select(2, system.kind(path))))))
  print_section("bounds, in the file's units", rows)
end

---@param call neap.Call
local function main(call)
  local path, given = call.operands[1], reading.options(call)
  local cache = sequence.named_by(path, ".vdb")
  if cache then
    local rows, metadata = require("neap.commands.info_vdb").describe(cache)
    print_section("grids", rows)
    return print_attributes("metadata", metadata)
  elseif MESHES[disk.extension(path)] then
    return describe_mesh(path)
  end
  local source, store = formats.find(path, given)
  stores.using(source or assert(store), function()
    if source and not source.is_doubtful or next(given) then
      describe_dataset(dataset.of(path, source, store, given), store, call.flags.all)
    else
      describe_arrays(store, call.flags.all)
      print_section("as a dataset", source and { source.assumed[1] } or {})
    end
  end)
end

return {
  usage = "neap info FILE [--all] [--axes AXES] ...",
  summary = "describes a dataset, a model, a file of arrays, a mesh or VDB files, and looks for bad frames",
  operands = { "FILE" },
  flags = reading.flags { { "--all", help = "look at every frame, even if there are gigabytes of them" } },
  main = main,
  headline = headline,
}
