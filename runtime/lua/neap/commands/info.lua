-- `neap info`

local dataset = require "neap.dataset"
local hdf5 = require "neap.formats.hdf5"
local sequence = require "neap.sequence"
local system = require "neap.native.system"
local text = require "neap.text"
local tree = require "neap.tree"

local MAX_VALUE_BYTES = 400

local printable = text.printable

local function attribute_text(value)
  if type(value) ~= "string" then
    return type(value) == "number" and text.rounded(value, 9) or tostring(value)
  elseif value:find "\n." then
    return ("(%s of text)"):format(text.count(select(2, value:gsub("[^\n]*\n?", "")) - 1, "line"))
  end
  return printable(#value > MAX_VALUE_BYTES and value:sub(1, MAX_VALUE_BYTES) .. "..." or value)
end

local function size_text(path)
  return text.bytes((select(2, system.kind(path))))
end

---One line about a dataset.
---@param path string
---@return string
local function headline(path)
  local data = dataset.open_quietly(path)
  data:close()
  local kind = data.finished and "dataset of" or "unfinished dataset with"
  return ("%s: %s %s, %s"):format(path, kind, dataset.extent(data), size_text(path))
end

local function dataset_rows(path)
  local data, rows = dataset.open_quietly(path), {}
  data:close()
  local shape = data:has "velocity" and data:shape "velocity" or {}
  if #shape > 2 then
    local cells = {}
    for axis = 1, #shape - 1 do
      cells[axis] = shape[#shape - axis]
    end
    rows[#rows + 1] = { "cells", table.concat(cells, "x") .. (#cells == 2 and " (x, y)" or " (x, y, z)") }
    local places = { face = "on low faces", cell = "at cell centres" }
    rows[#rows + 1] = { "velocity", places[data.location] or "location not stated" }
  end
  rows[#rows + 1] = { "dx", data.dx and text.rounded(data.dx) .. " m" or "not stated" }
  rows[#rows + 1] = { "dt", data.dt and text.rounded(data.dt) .. " s" or "not stated" }
  rows[#rows + 1] = { "actions", data.actions > 0 and text.count(data.actions, "number") or "none" }
  return rows
end

local function array_rows(entries)
  local rows, numbers = {}, 0
  for _, entry in ipairs(entries) do
    if entry.type then
      local count = 1
      for _, size in ipairs(entry.shape) do
        count = count * size
      end
      numbers = numbers + count
      rows[#rows + 1] = { printable(entry.name), entry.type, "[" .. table.concat(entry.shape, ", ") .. "]" }
    elseif not entry.is_group then
      rows[#rows + 1] = { printable(entry.name), "other", "(not numbers, or not in this file)" }
    end
  end
  return rows, numbers
end

local function attribute_rows(attributes)
  local rows = {}
  for i, name in ipairs(tree.keys(attributes)) do
    rows[i] = { printable(name), attribute_text(attributes[name]) }
  end
  return rows
end

local function print_section(title, rows)
  if #rows > 0 then
    print(("\n%s:\n%s"):format(title, text.columns(rows, "  ")))
  end
end

---@param call neap.Call
local function main(call)
  local path = call.operands[1]
  local cache = sequence.named_by(path, ".vdb")
  if cache then
    local grids, metadata = require("neap.commands.info_vdb").describe(cache)
    print_section("grids", grids)
    return print_section("metadata", attribute_rows(metadata))
  end
  local found = hdf5.with(path, "read", function(file)
    return { attributes = hdf5.read_attributes(file, path), entries = file:list() }
  end)
  local is_dataset = found.attributes.frames_done ~= nil
  for _, entry in ipairs(found.entries) do
    is_dataset = is_dataset or entry.name == "velocity" and #(entry.shape or {}) >= 5
  end
  local arrays, numbers = array_rows(found.entries)
  if is_dataset then
    print(headline(path) .. "\n" .. text.columns(dataset_rows(path), "  "))
  else
    local kind = found.attributes.model and "model" or "HDF5 file"
    local counts = ("%s in %s"):format(text.count(numbers, "number"), text.count(#arrays, "array"))
    print(("%s: %s with %s, %s"):format(path, kind, counts, size_text(path)))
  end
  print_section("arrays", arrays)
  print_section("attributes", attribute_rows(found.attributes))
end

return {
  usage = "neap info FILE",
  summary = "describes a dataset, a model, another HDF5 file, or VDB files",
  operands = { "FILE" },
  flags = {},
  main = main,
  headline = headline,
}
