-- safetensors: the length of a header, the header as JSON, and the tensors' bytes.
--
-- Nested names are joined by dots, and layers take PyTorch's names and layouts. The entry `neap` of the metadata says
-- how to undo both, and which attributes were not strings.

local arrays = require "neap.data.arrays"
local binary = require "neap.native.binary"
local bytes = require "neap.data.bytes"
local disk = require "neap.disk"
local errors = require "neap.errors"
local json = require "neap.json"
local options = require "neap.options"
local stores = require "neap.data.store"
local tree = require "neap.tree"

local safetensors = {}

local METADATA, LONGEST_HEADER, MOST_AXES = "__metadata__", 1e8, 8

local TYPES = { BOOL = "bool", BF16 = "bfloat16", F16 = "float16", F32 = "float32", F64 = "float64" }
for _, bits in ipairs { 8, 16, 32, 64 } do
  TYPES["I" .. bits], TYPES["U" .. bits] = "int" .. bits, "uint" .. bits
end
local CODES = { float32 = "F32", float64 = "F64", int64 = "I64" }

local function table_or_empty(value)
  return type(value) == "table" and value or {}
end

local function is_sizes(list)
  for _, size in ipairs(table_or_empty(list)) do
    if options.mismatch(size, "integer") or size < 0 then
      return false
    end
  end
  return type(list) == "table"
end

local function is_order(order, rank)
  local inverse = is_sizes(order) and #order == rank and arrays.inverse(order)
  for axis = 1, rank do
    inverse = inverse and inverse[axis] and inverse
  end
  return inverse
end

---Sets the attributes, and returns what each tensor was before it was stored.
local function read_metadata(store, metadata)
  local own = table_or_empty(type(metadata.neap) == "string" and json.decode(metadata.neap, store.path))
  for name, value in pairs(metadata) do
    if type(name) == "string" and type(value) == "string" and name ~= "neap" then
      local is_encoded = table_or_empty(own.encoded)[name]
      store.attributes[name] = value
      if is_encoded then
        store.attributes[name] = json.decode(value, store.path)
      end
    end
  end
  disk.check_version(store.path, store.attributes.format_version)
  return table_or_empty(own.tensors)
end

local function add_tensor(store, key, entry, start, origin)
  local span = entry.data_offsets
  local is_sound = type(key) == "string" and is_sizes(entry.shape) and is_sizes(span) and #span == 2
  store:check(is_sound and span[1] <= span[2], "the header's entry for '%s' is corrupt", key)
  store:check(start + span[2] <= store.size, "the file is truncated: '%s' lies past its end", key)
  if not TYPES[entry.dtype] or #entry.shape > MOST_AXES then
    store.skipped[key] = ("has the type %s and %d axes"):format(tostring(entry.dtype), #entry.shape)
    return
  end
  local extent = { path = store.path, offset = start + span[1], size = span[2] - span[1] }
  local array = store:raw(key, extent, { offset = 0, type = TYPES[entry.dtype], shape = entry.shape })
  local is_whole = arrays.count(entry.shape) * arrays.width(array.type) == extent.size
  local is_restorable = not origin.order or is_order(origin.order, #entry.shape)
  store:check(is_whole and is_restorable, "the header's entry for '%s' is corrupt", key)
  array = origin.order and arrays.permuted(array, arrays.inverse(origin.order)) or array
  store.arrays[type(origin.name) == "string" and origin.name or key] = array
end

local function read_header(store)
  local file = bytes.whole(store.path)
  local start = bytes.read(file, 0, 9)
  local length = bytes.number(start, 0, 8)
  store:check(start:sub(9) == "{", "not a safetensors file")
  store:check(8 + length <= file.size, "the file is truncated: its header claims %.0f bytes", length)
  store:check(length <= LONGEST_HEADER, "the header is longer than the format allows")
  local header = json.decode(bytes.read(file, 8, length), store.path)
  local origins = read_metadata(store, table_or_empty(header[METADATA]))
  header[METADATA] = nil
  for _, key in ipairs(tree.keys(header)) do
    add_tensor(store, key, table_or_empty(header[key]), 8 + length, table_or_empty(origins[key]))
  end
end

---@param path string
---@return neap.Store
function safetensors.open(path)
  local store = stores.new(path, "safetensors file")
  stores.guard(store, read_header, store)
  return store
end

---The tensors as they are stored: the widest first, which keeps each aligned.
local function plan(path, root, layers)
  local foreign, leaves, taken = {}, arrays.flatten(root), { [METADATA] = true }
  for prefix, layer in pairs(layers) do
    for name, entry in pairs(require("neap.data.pytorch").state(layer)) do
      foreign[prefix .. name] = { key = prefix:gsub("/", ".") .. entry.key, order = entry.order }
    end
  end
  for _, leaf in ipairs(leaves) do
    local entry = foreign[leaf.name] or { key = leaf.name:gsub("/", ".") }
    errors.check(not taken[entry.key], "%s: the name '%s' is taken", path, entry.key)
    leaf.key, leaf.order, leaf.type, taken[entry.key] =
      entry.key, entry.order, arrays.tensor_type(leaf.array.type), true
    leaf.array = entry.order and arrays.permuted(leaf.array, entry.order) or leaf.array
  end
  table.sort(leaves, function(a, b)
    local wider = arrays.width(a.type) - arrays.width(b.type)
    return wider > 0 or wider == 0 and a.key < b.key
  end)
  return leaves
end

local function header_of(leaves, attributes)
  local metadata, own, entries, offset = {}, { encoded = {}, tensors = {} }, {}, 0
  for name, value in pairs(tree.merge(attributes, { format_version = disk.FORMAT_VERSION })) do
    own.encoded[name] = type(value) ~= "string" or nil
    metadata[name] = own.encoded[name] and json.encode(value, name) or value
  end
  for i, leaf in ipairs(leaves) do
    local stop = offset + arrays.count(leaf.array.shape) * arrays.width(leaf.type)
    local format = '%s:{"dtype":"%s","shape":[%s],"data_offsets":[%.0f,%.0f]}'
    entries[i] =
      format:format(json.encode(leaf.key), CODES[leaf.type], table.concat(leaf.array.shape, ","), offset, stop)
    own.tensors[leaf.key] = (leaf.key ~= leaf.name or leaf.order) and { name = leaf.name, order = leaf.order } or nil
    offset = stop
  end
  metadata.neap = json.encode(own)
  table.insert(entries, 1, ('"%s":%s'):format(METADATA, json.encode(metadata)))
  local header = "{" .. table.concat(entries, ",") .. "}"
  return header .. (" "):rep(-#header % 8)
end

---@param path string
---@param root table
---@param attributes neap.Attributes
---@param layers table<string, neap.Layer>? by the start of their tensors' paths
function safetensors.write(path, root, attributes, layers)
  errors.check(attributes.neap == nil, "%s: the attribute 'neap' is the format's own", path)
  local leaves = plan(path, root, layers or {})
  local header = header_of(leaves, attributes)
  bytes.write(path, function(put)
    put(bytes.pack("8", #header) .. header)
    for _, leaf in ipairs(leaves) do
      arrays.each_piece(leaf.array, function(piece)
        put(binary.bytes_of(piece))
      end)
    end
  end)
end

return safetensors
