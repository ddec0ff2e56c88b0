-- A 3D dataset's first sequence as VDB files.

local failure = require "neap.failure"
local sequence = require "neap.sequence"

local vdb = { takes = { "float16" } }

---@param path string a pattern
---@param data neap.Dataset
---@param given { float16: boolean? }
---@return string[] notes
---@return integer sequences
function vdb.export(path, data, given)
  local pattern = sequence.pattern(path)
  if not pattern then
    failure.refuse("OUT must be a pattern such as smoke.####.vdb, but is '%s'", path)
  end
  ---@cast pattern -nil
  require("neap.export").vdb(data, pattern, { float16 = given.float16 })
  return { data.sequences > 1 and "only the first sequence is written; choose with --sequences" or nil }, 1
end

return vdb
