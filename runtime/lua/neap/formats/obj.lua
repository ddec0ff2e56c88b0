-- A liquid's surface as Wavefront OBJ files, in metres with y up.

local binary = require "neap.native.binary"
local disk = require "neap.disk"
local each_frame = require "neap.formats.each_frame"

local obj = {}

---@param path string
---@param data neap.Dataset
---@return string[] notes
---@return integer sequences
function obj.export(path, data)
  return each_frame(path, data, function(file, frame)
    local vertices, triangles = require("neap.liquid.surface").mesh(data, 1, frame)
    local header = ("# format_version %d\n"):format(disk.FORMAT_VERSION)
    disk.write(file, header .. binary.lines("v", vertices) .. binary.lines("f", triangles, 1))
  end)
end

return obj
