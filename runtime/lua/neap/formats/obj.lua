-- A liquid's surface as Wavefront OBJ files, in metres with y up.

local binary = require "neap.native.binary"
local bytes = require "neap.data.bytes"
local disk = require "neap.disk"
local each_frame = require "neap.formats.each_frame"

local obj = {}

local function put_lines(put, letter, rows, origin)
  bytes.put_rows(put, { rows }, function(pieces)
    return binary.lines(letter, pieces[1], origin)
  end)
end

---@param path string
---@param data neap.Dataset
---@return string[] notes
---@return integer sequences
function obj.export(path, data)
  return each_frame(path, data, function(file, frame)
    local vertices, triangles = require("neap.liquid.surface").mesh(data, 1, frame)
    disk.replace(file, function(temporary)
      bytes.write(temporary, function(put)
        put(("# format_version %d\n"):format(disk.FORMAT_VERSION))
        put_lines(put, "v", vertices)
        put_lines(put, "f", triangles, 1)
      end)
    end)
  end)
end

return obj
