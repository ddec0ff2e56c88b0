-- NumPy's .npy: a signature, a version, the length of a header, the header as a Python dictionary, and the numbers.

local arrays = require "neap.data.arrays"
local binary = require "neap.native.binary"
local bytes = require "neap.data.bytes"
local errors = require "neap.errors"
local stores = require "neap.data.store"
local tensor = require "neap.native.tensor"

local npy = {}

local SIGNATURE, ALIGNMENT = "\147NUMPY", 64
local MOST_AXES, LONGEST_HEADER, LONGEST_TEXT = 8, 2 ^ 20, 2 ^ 20

local TYPES = { b1 = "bool", f2 = "float16", f4 = "float32", f8 = "float64" }
for _, width in ipairs { 1, 2, 4, 8 } do
  TYPES["i" .. width], TYPES["u" .. width] = "int" .. 8 * width, "uint" .. 8 * width
end
local CODES = { float32 = "<f4", float64 = "<f8", int64 = "<i8" }
local REASONS = { O = "is pickled, and unpickling would run code", c = "holds complex numbers", U = "is text" }

local function read_header(store, name, extent)
  local stream = store:stream(extent)
  local start = stream:bytes(0, math.min(extent.size, 12))
  store:check(start:sub(1, #SIGNATURE) == SIGNATURE:sub(1, #start), "'%s' is not a NumPy array", name)
  store:check(#start == 12, "the file is truncated")
  local width = start:byte(7) == 1 and 2 or 4
  local length = bytes.number(start, 8, width)
  store:check(start:byte(7) <= 3 and length <= LONGEST_HEADER, "the header of '%s' is corrupt", name)
  local text = stream:bytes(8 + width, length):gsub('"', "'")
  local sizes, order = text:match "'shape':%s*%(([%d%sL,]*)%)", text:match "'fortran_order':%s*(%a+)"
  store:check(sizes and (order == "True" or order == "False"), "the header of '%s' is corrupt", name)
  local header = { offset = 8 + width + length, shape = {}, is_fortran = order == "True" }
  header.order, header.code = text:match "'descr':%s*'([<>|=]?)([^']*)'"
  for size in sizes:gmatch "%d+" do
    header.shape[#header.shape + 1] = tonumber(size)
  end
  return header
end

local function utf8(code)
  local tail, room = "", 0x40
  while code >= (tail == "" and 0x80 or room) and #tail < 3 do
    tail, code, room = string.char(0x80 + code % 0x40) .. tail, math.floor(code / 0x40), room / 2
  end
  return string.char(tail == "" and code or 0x100 - 2 * room + code % room) .. tail
end

---A short array of strings, or nil.
local function read_words(store, extent, header)
  local kind, length = (header.code or ""):match "^([US])(%d+)$"
  local size, count = (tonumber(length) or 0) * (kind == "U" and 4 or 1), arrays.count(header.shape)
  if not kind or #header.shape > 1 or math.max(size, 1) * count > LONGEST_TEXT then
    return nil
  end
  local words = {}
  for i = 1, count do
    local word = store:stream(extent):bytes(header.offset + (i - 1) * size, size)
    word = kind == "S" and word
      or word:gsub("....", function(letter)
        return utf8(bytes.number(header.order == ">" and letter:reverse() or letter, 0, 4))
      end)
    words[i] = word:match "^%Z*"
  end
  return words
end

---In Fortran's order a frame is strewn over the whole file. So an array is kept from its third read on, if it fits.
local function from_fortran(stored)
  local order, reads, kept = {}, 0, nil
  for axis = 1, #stored.shape do
    order[axis] = #stored.shape + 1 - axis
  end
  local array = arrays.permuted(stored, order)
  local count = arrays.count(array.shape)
  local function read(first, sizes)
    reads = reads + 1
    if reads == 3 and 8 * count < tensor.memory().limit / 4 then
      kept = arrays.of(arrays.whole(array))
    end
    return (kept or array).read(first, sizes)
  end
  return { type = array.type, shape = array.shape, read = read }
end

---Adds what some bytes hold to a store: numbers as an array, strings as an attribute, and anything else as skipped.
---@param store neap.Store
---@param name string
---@param extent neap.Extent
function npy.add(store, name, extent)
  local header = read_header(store, name, extent)
  local shape, words = header.shape, read_words(store, extent, header)
  if words and #shape == 0 then
    store.attributes[name] = words[1]
  elseif words then
    store.lists[name] = words
  elseif #shape > MOST_AXES or not TYPES[header.code] then
    store.skipped[name] = #shape > MOST_AXES and ("has more than %d axes"):format(MOST_AXES)
      or not header.code and "holds records"
      or REASONS[header.code:sub(1, 1)]
      or "is not of a common type of number"
  else
    local raw = { offset = header.offset, type = TYPES[header.code], shape = {}, is_big_endian = header.order == ">" }
    for axis = 1, #shape do
      raw.shape[axis] = shape[header.is_fortran and #shape + 1 - axis or axis]
    end
    local array = store:raw(name, extent, raw)
    store.arrays[name] = header.is_fortran and from_fortran(array) or array
  end
end

---What comes before an array's numbers.
---@param array neap.Array
---@return string
function npy.header(array)
  local shape = table.concat(array.shape, ", ") .. (#array.shape == 1 and "," or "")
  local code = CODES[arrays.tensor_type(array.type)]
  local text = ("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }"):format(code, shape)
  text = text .. (" "):rep(-(#SIGNATURE + 4 + #text + 1) % ALIGNMENT) .. "\n"
  return SIGNATURE .. bytes.pack("112", 1, 0, #text) .. text
end

---The file's one array is named `data`.
---@param path string
---@return neap.Store
function npy.open(path)
  local store = stores.new(path, "NumPy array")
  stores.guard(store, function()
    npy.add(store, "data", bytes.whole(path))
    store:check(store.arrays.data, "the array %s", store.skipped.data or REASONS.U)
  end)
  return store
end

---@param path string
---@param root table with one array, whose name is not kept
function npy.write(path, root)
  local leaves = arrays.flatten(root)
  errors.check(#leaves == 1, "%s: a .npy holds one array, not %d; a .npz holds any number", path, #leaves)
  bytes.write(path, function(put)
    put(npy.header(leaves[1].array))
    arrays.each_piece(leaves[1].array, function(piece)
      put(binary.bytes_of(piece))
    end)
  end)
end

return npy
