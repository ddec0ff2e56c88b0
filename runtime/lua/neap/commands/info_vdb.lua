-- `neap info`, for a VDB file or a sequence of them.

local files = require "neap.native.vdb"
local native = require "neap.native.volume"
local sequence = require "neap.sequence"
local system = require "neap.native.system"
local text = require "neap.text"
local tree = require "neap.tree"
local vdb = require "neap.vdb"

local info = {}

local MOST_MISSING = 10

local function voxel_text(m)
  local sizes = {}
  for axis = 1, 3 do
    sizes[axis] = text.rounded(math.sqrt(m[axis] ^ 2 + m[4 + axis] ^ 2 + m[8 + axis] ^ 2), 4)
  end
  return sizes[1] == sizes[2] and sizes[2] == sizes[3] and sizes[1] or table.concat(sizes, " x ")
end

local function row_of(grid)
  local summary = grid.volume and native.summary(grid.volume)
  return {
    text.printable(grid.name),
    (grid.type:find "^pt" and "points" or grid.type) .. (grid.float16 and grid.volume and " (float16)" or ""),
    text.printable(grid.class or "-"),
    text.exact(grid.voxels),
    grid.min and table.concat(grid.min, ",") .. " to " .. table.concat(grid.max, ",") or "-",
    voxel_text(grid.placement),
    summary and ("%.4g to %.4g"):format(summary.least, summary.greatest) or "-",
  }
end

local function sequence_text(found)
  local numbers, bytes, missing = tree.keys(found.files), 0, {}
  for i, number in ipairs(numbers) do
    bytes = bytes + select(2, system.kind(found.files[number]))
    local from, to = (numbers[i - 1] or math.huge) + found.step, number - found.step
    missing[#missing + 1] = from <= to and (from == to and tostring(from) or from .. ".." .. to) or nil
  end
  local step = found.step > 1 and (" in steps of %d"):format(found.step) or ""
  local named = table.concat(missing, ", ", 1, math.min(#missing, MOST_MISSING))
  local gaps = missing[1] and "; missing: " .. named .. (#missing > MOST_MISSING and ", ..." or "") or ""
  local format = "%s: %s, %d to %d%s, %s%s"
  return format:format(
    found.pattern.text,
    text.count(#numbers, "frame"),
    found.first,
    found.last,
    step,
    text.bytes(bytes),
    gaps
  )
end

---Prints the headline. For a sequence, the grids are those of its middle frame.
---@param path string
---@return string[][] grids a table, with its header
---@return table<string, string> metadata
function info.describe(path)
  local found = sequence.of(path)
  local numbers = tree.keys(found.files)
  if found.files[found.first] ~= path then
    print(sequence_text(found))
  end
  path = found.files[numbers[math.ceil((#numbers + 1) / 2)]]
  local file = files.read(path)
  local grids, metadata = vdb.grids(file, path), file:metadata()
  file:close()
  print(
    ("%s: VDB file with %s, %s"):format(path, text.count(#grids, "grid"), text.bytes((select(2, system.kind(path)))))
  )
  local rows = { grids[1] and { "name", "type", "class", "active", "from, to", "voxel", "values" } }
  for i, grid in ipairs(grids) do
    rows[i + 1] = row_of(grid)
  end
  return rows, metadata
end

return info
