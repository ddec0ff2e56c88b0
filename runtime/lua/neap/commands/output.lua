-- The check that every command makes of the file that it is to write.

local disk = require "neap.disk"
local failure = require "neap.failure"
local system = require "neap.native.system"

local output = {}

---Refuses an output that is no name for a file of its kind, or is one of the inputs, and makes its folder.
---@param path string
---@param inputs string[]
---@param extensions string[]? one or two; HDF5's, if absent
function output.prepare(path, inputs, extensions)
  extensions = extensions or { ".h5", ".hdf5" }
  local kind, extension = system.kind(path), disk.extension(path)
  if kind and kind ~= "file" or extension ~= extensions[1] and extension ~= extensions[2] then
    failure.refuse("--out must name a file that ends in %s, but is '%s'", extensions[1], path)
  end
  -- First, since a path such as new/../data.h5 leads nowhere until then.
  system.make_folder(disk.folder_of(path))
  for _, input in ipairs(inputs) do
    if system.same_file(path, input) or system.same_file(path, input .. "/frames.h5") then
      failure.refuse("--out %s would overwrite the input %s", path, input)
    end
  end
end

return output
