-- The check that every command makes of the file that it is to write.

local disk = require "neap.disk"
local failure = require "neap.failure"
local system = require "neap.native.system"

local output = {}

---Refuses an output that is no HDF5 file's name, or is one of the inputs, and makes its folder.
---@param path string
---@param inputs string[]
function output.prepare(path, inputs)
  local kind, extension = system.kind(path), disk.extension(path)
  if kind and kind ~= "file" or extension ~= ".h5" and extension ~= ".hdf5" then
    failure.refuse("--out must name a file that ends in .h5, but is '%s'", path)
  end
  -- First, since a path such as new/../data.h5 leads nowhere until then.
  system.make_folder(disk.folder_of(path))
  for _, input in ipairs(inputs) do
    if system.same_file(path, input) then
      failure.refuse("--out %s would overwrite the input %s", path, input)
    end
  end
end

return output
