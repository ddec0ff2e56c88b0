-- OpenVDB files.

local disk = require "neap.disk"
local errors = require "neap.errors"
local native = require "neap.native.vdb"
local options = require "neap.options"
local text = require "neap.text"
local tree = require "neap.tree"
local volumes = require "neap.volume"

local vdb = {}

---@class neap.VdbGrid
---@field name string
---@field type string of its values, as "float" or "vec3s"
---@field channels integer 0 if it has no volume
---@field class string? as "fog volume", "level set" or "staggered"
---@field float16 boolean whether it is stored in half precision
---@field metadata table<string, string>
---@field voxels integer active ones
---@field min integer[]? the corners of their box
---@field max integer[]?
---@field placement neap.VoxelPlacement
---@field volume neap.Volume? absent for integers, points, and grids in a frustum

---The name in a file's metadata for the time from it to the next, if its velocity is in world units a second.
vdb.FRAME_SECONDS = "neap_frame_seconds"

---@param file neap.VdbFile
---@param path string
---@return neap.VdbGrid[]
function vdb.grids(file, path)
  local grids = {}
  for i = 1, file:count() do
    local found, metadata = file:describe(i), file:metadata(i)
    local name = metadata.name or ""
    grids[i] = tree.merge(found, {
      name = name,
      class = metadata.class ~= "unknown" and metadata.class or nil,
      float16 = metadata.is_saved_as_half_float == "true",
      metadata = metadata,
      volume = found.channels > 0 and file:volume(i, ("%s: grid '%s'"):format(path, text.printable(name))) or nil,
    })
  end
  return grids
end

---Closes a file and starts to write it, whole or not at all. `finish_saving` must follow.
---@param file neap.VdbFile
---@param path string
function vdb.start_saving(file, path)
  disk.prepare_target(path)
  file:start_saving(path .. disk.temporary_suffix(), path)
end

---A file's grids: in order, and each also under its name, if it is the first of that name.
---@param path string
---@return table<integer|string, neap.VdbGrid> grids
---@return table<string, string> metadata
function vdb.read(path)
  local file = native.read(options.expect("neap.vdb.read", "the path", path, "string"))
  local grids, metadata = vdb.grids(file, path), file:metadata() ---@type table<integer|string, neap.VdbGrid>, table
  file:close()
  for i = #grids, 1, -1 do
    grids[grids[i].name] = grids[i]
  end
  return grids, metadata
end

local GRID = {
  name = { "string", required = true },
  volume = {},
  class = { choices = { "fog volume", "level set", "staggered" } },
  float16 = { "boolean" },
}

-- The rest of what `vdb.read` tells of a grid, which may be handed back. It is not written.
for _, name in ipairs { "type", "channels", "metadata", "voxels", "min", "max", "placement" } do
  GRID[name] = {}
end

---Writes volumes to a file, whole or not at all.
---@param path string
---@param grids { name: string, volume: neap.Volume, class: string?, float16: boolean? }[]
---@param metadata table<string, string>?
function vdb.write(path, grids, metadata)
  local who = "neap.vdb.write"
  options.expect(who, "the path", path, "string")
  options.expect(who, "the metadata", metadata or {}, "table")
  local file = native.create()
  errors.check(
    #options.expect(who, "the grids", grids, "table") > 0 or not next(grids),
    "%s: needs a list of grids",
    who
  )
  for i, grid in ipairs(grids) do
    errors.check(type(grid) == "table" and volumes.is_volume(grid.volume), "%s: grid %d has no 'volume'", who, i)
    options.read(("%s: grid %d"):format(who, i), grid, GRID)
    file:add(grid.volume)
    file:set_metadata(i, "name", grid.name)
    if grid.class then
      file:set_metadata(i, "class", grid.class)
    end
    if grid.float16 then
      local summary = grid.volume:summary()
      errors.check(
        math.max(summary.greatest, -summary.least) < 65520,
        "%s: '%s' is too large for float16",
        who,
        grid.name
      )
      file:set_metadata(i, "is_saved_as_half_float", "true")
    end
  end
  for name, value in pairs(tree.merge(metadata, { format_version = tostring(disk.FORMAT_VERSION) })) do
    file:set_metadata(nil, name, value)
  end
  vdb.start_saving(file, path)
  native.finish_saving()
end

vdb.public = { read = vdb.read, write = vdb.write }

return vdb
