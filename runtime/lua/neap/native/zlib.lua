---@meta

local zlib = {}

---The first 4096 bytes of a gzip file's contents.
---@param path string
---@return string
function zlib.read(path) end

---@param path string
---@param contents string
function zlib.write(path, contents) end

---A file's CRC-32.
---@param path string
---@return integer
function zlib.checksum(path) end

---@param contents string
---@param before integer? the checksum of what came before
---@return integer
function zlib.checksum_of(contents, before) end

return zlib
