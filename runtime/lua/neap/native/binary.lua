---@meta

---The bytes of a file, or of a packed part of one. Offsets count from 0.
---@class neap.ByteStream
local Stream = {}

---@param offset integer
---@param count integer
---@return string
function Stream:bytes(offset, count) end

---A region of the row-major array at an offset.
---@param offset integer
---@param shape integer[]
---@param type string as in "float16"
---@param is_big_endian boolean?
---@param first integer[]
---@param sizes integer[]
---@return neap.Tensor
function Stream:read(offset, shape, type, is_big_endian, first, sizes) end

function Stream:close() end

local binary = {}

---@param path string
---@param offset integer
---@param packed_size integer
---@param size integer
---@param packing "stored"|"deflated"|"gzipped"|nil
---@param checksum integer? CRC-32, which a pass over all the bytes checks
---@return neap.ByteStream
function binary.open(path, offset, packed_size, size, packing, checksum) end

---A tensor's numbers, little-endian.
---@param values neap.Tensor
---@return string
function binary.bytes_of(values) end

---The rows of some columns, as 32-bit numbers.
---@param columns neap.Tensor[]
---@param mark integer? a byte before each row
---@return string
function binary.records(columns, mark) end

---A line of text for each row.
---@param letter string
---@param rows neap.Tensor
---@param origin integer? added to integers
---@return string
function binary.lines(letter, rows, origin) end

---One number of each record.
---@param records string
---@param offset integer
---@param stride integer
---@param count integer
---@param width integer
---@param kind "f"|"i"|"u"
---@param is_big_endian boolean?
---@return neap.Tensor
function binary.field(records, offset, stride, count, width, kind, is_big_endian) end

return binary
