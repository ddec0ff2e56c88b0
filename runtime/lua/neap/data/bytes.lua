-- Little-endian numbers in strings, and the binary files that hold them.

local arrays = require "neap.data.arrays"
local binary = require "neap.native.binary"
local disk = require "neap.disk"
local system = require "neap.native.system"

local bytes = {}

---The unsigned number at an offset, which counts from 0. Bytes past the end count as zeros.
---@param text string
---@param offset integer
---@param width integer
---@return integer
function bytes.number(text, offset, width)
  local value = 0
  for i = offset + width, offset + 1, -1 do
    value = value * 256 + (text:byte(i) or 0)
  end
  return value
end

---Unsigned numbers, each with as many bytes as its digit in `widths` says: `bytes.pack("24", 1, 2)` has six.
---@param widths string
---@param ... integer
---@return string
function bytes.pack(widths, ...)
  local codes = {}
  for i, value in ipairs { ... } do
    for place = 0, tonumber(widths:sub(i, i)) - 1 do
      codes[#codes + 1] = math.floor(value / 256 ^ place) % 256
    end
  end
  return string.char(unpack(codes))
end

---Where some bytes lie in a file.
---@class neap.Extent
---@field path string
---@field size integer once unpacked
---@field offset integer?
---@field packed integer?
---@field packing "deflated"|"gzipped"|nil
---@field checksum integer?

---@param path string
---@return neap.Extent
function bytes.whole(path)
  return { path = path, size = select(2, system.kind(path)) }
end

---@param extent neap.Extent
---@return neap.ByteStream
function bytes.open(extent)
  local size = math.min(extent.size, 2 ^ 53)
  local offset, packed = math.min(extent.offset or 0, 2 ^ 53), math.min(extent.packed or size, 2 ^ 53)
  return binary.open(extent.path, offset, packed, size, extent.packing, extent.checksum)
end

---@param extent neap.Extent
---@param offset integer
---@param count integer
---@return string
function bytes.read(extent, offset, count)
  local stream = bytes.open(extent)
  local text = stream:bytes(math.min(offset, 2 ^ 53), math.min(count, 2 ^ 53))
  stream:close()
  return text
end

---Makes a file of the strings that `fill` puts. With an offset, `put` overwrites what is there.
---@param path string
---@param fill fun(put: fun(text: string, offset: integer?))
function bytes.write(path, fill)
  local file = disk.open(path, "wb")
  local ok, problem = pcall(fill, function(text, offset)
    disk.check(path, not offset or file:seek("set", offset), "cannot seek")
    disk.check(path, file:write(text))
    disk.check(path, not offset or file:seek "end", "cannot seek")
  end)
  local closed, reason = file:close()
  if not ok then
    error(problem, 0)
  end
  disk.check(path, closed, reason)
end

---Puts what `encode` makes of some columns' rows, a few megabytes at a time: LuaJIT's strings end at 2 GB.
---@param put fun(text: string)
---@param columns neap.Tensor[] of one length
---@param encode fun(pieces: neap.Tensor[]): string
function bytes.put_rows(put, columns, encode)
  local count, width = #columns[1], 0
  for _, column in ipairs(columns) do
    width = width + arrays.count { unpack(column:shape(), 2) }
  end
  local step = arrays.per_piece { width }
  for first = 1, count, step do
    local pieces = {}
    for i, column in ipairs(columns) do
      pieces[i] = column:slice(1, first, math.min(first + step - 1, count))
    end
    put(encode(pieces))
  end
end

return bytes
