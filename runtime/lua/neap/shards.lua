-- A dataset that is recorded in parts. Each is a dataset of its own, FILE.shards/FIRST-LAST.h5, and recording the whole
-- takes its sequences from those that it finds.

local dataset = require "neap.dataset"
local errors = require "neap.errors"
local layouts = require "neap.layout"
local system = require "neap.native.system"
local tree = require "neap.tree"

local shards = {}

---@param out string
---@return string
local function folder_of(out)
  return out .. ".shards"
end

---@param layout neap.Layout
---@param first integer
---@param last integer
---@return neap.Layout
local function part_of(layout, first, last)
  local params = tree.map(layout.params, function(column)
    return column:slice(1, first, last)
  end)
  return tree.merge(layout, { sequences = last - first + 1, params = params, resume = true })
end

---Where a shard goes, and what it holds. Nothing, if it has no sequence.
---@param out string
---@param layout neap.Layout of the whole
---@param shard integer[] the part, and their count
---@return string? path
---@return neap.Layout? layout
---@return integer? first
function shards.part(out, layout, shard)
  local first, last =
    math.floor((shard[1] - 1) * layout.sequences / shard[2]) + 1, math.floor(shard[1] * layout.sequences / shard[2])
  if first <= last then
    system.make_folder(folder_of(out))
    return ("%s/%d-%d.h5"):format(folder_of(out), first, last), part_of(layout, first, last), first
  end
end

---@class neap.Shard
---@field path string
---@field first integer

---The shard that holds each whole sequence. One that another call made is an error.
---@param out string
---@param layout neap.Layout
---@return table<integer, neap.Shard>
function shards.find(out, layout)
  local folder, found = folder_of(out), {}
  for _, name in ipairs(system.kind(folder) == "folder" and system.list(folder) or {}) do
    local first, last = name:match "^(%d+)%-(%d+)%.h5$"
    local shard = { path = folder .. "/" .. name, first = tonumber(first) }
    local stored = first and tonumber(last) <= layout.sequences and layouts.inspect(shard.path)
    if stored then
      local problem = layouts.difference(stored, part_of(layout, shard.first, assert(tonumber(last))))
      errors.check(not problem, "%s is not a part of this dataset, since %s", shard.path, problem)
      for i = 1, (stored.attributes.frames_done or 0) / layout.frames do
        found[shard.first + i - 1] = shard
      end
    end
  end
  return found
end

---@param shard neap.Shard
---@param output neap.Writer
---@param layout neap.Layout
---@param sequence integer
function shards.copy(shard, output, layout, sequence)
  local data, names = dataset.open(shard.path), tree.keys(layout.arrays)
  for frame = 1, layout.frames do
    for _, name in ipairs(names) do
      local values = data:read(name, sequence - shard.first + 1, frame, frame)
      output:write(name, sequence, frame, values:to(layouts.frame_of(layout.arrays[name]):type()))
    end
    if layout.sets then
      output:write_sets(sequence, frame, dataset.sets_of(data, sequence - shard.first + 1, frame))
    end
    output:advance((sequence - 1) * layout.frames + frame)
  end
  data:close()
end

---@param out string
---@param found table<integer, neap.Shard>
function shards.remove(out, found)
  for _, shard in pairs(found) do
    os.remove(shard.path)
  end
  os.remove(folder_of(out)) -- if it is empty
end

return shards
