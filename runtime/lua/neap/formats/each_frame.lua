-- For the formats that hold one frame in a file.

local disk = require "neap.disk"
local failure = require "neap.failure"
local progress = require "neap.progress"
local sequence = require "neap.sequence"
local tensor = require "neap.native.tensor"

---Writes the first sequence, as files that are numbered as its frames are, from 0. One frame needs no number.
---@param path string
---@param data neap.Dataset
---@param write fun(path: string, frame: integer)
---@return string[] notes
---@return integer sequences
return function(path, data, write)
  local pattern, skipped = sequence.pattern(path), data.source.skipped or { 0, 0 }
  if not pattern and data.frames > 1 then
    failure.refuse(
      "OUT must be a pattern such as frame.####%s, but is '%s'; --frames picks one",
      disk.extension(path),
      path
    )
  end
  for frame in progress.range(data.frames, "convert") do
    write(pattern and pattern:path(skipped[2] + frame - 1) or path, frame)
    tensor.release_temporaries()
  end
  return { data.sequences > 1 and "only the first sequence is written; choose with --sequences" or nil }, 1
end
