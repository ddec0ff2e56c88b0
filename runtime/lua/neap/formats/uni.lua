-- mantaflow's .uni: one gzip stream of a signature, a header, and a grid [z, y, x, components] or a list of particles.

local arrays = require "neap.data.arrays"
local bare = require "neap.data.bare"
local bytes = require "neap.data.bytes"
local sources = require "neap.data.source"
local stores = require "neap.data.store"
local text = require "neap.text"

local uni = {}

local HEADER_BYTES, GZIP_TRAILER_BYTES, BLENDER_CONFIG_BYTES = 292, 8, 204
local STAGGERED_BIT, INTEGERS = 8, 0

---The part of the file that has this many bytes, which gzip's trailer must confirm.
local function contents(store, size, trailer)
  local format = "the file is truncated or corrupt: its header claims %s, which it does not hold"
  store:check(size % 2 ^ 32 == bytes.number(trailer, 4, 4), format, text.bytes(size))
  local checksum = bytes.number(trailer, 0, 4)
  local extent = { path = store.path, packed = store.size, size = size, packing = "gzipped", checksum = checksum }
  store:stream(extent)
  return extent
end

---The shape, type and start of the numbers. Particles are records of a position and flags.
local function describe(store, signature, header)
  local function field(i)
    return bytes.number(header, 4 * i, 4)
  end
  local is_grid = signature:find "^M"
  local width = field(6) / 4
  store:check(width == 1 or width == 3 or width == 4, "the header is corrupt: an element has %d bytes", field(6))
  local raw = { offset = HEADER_BYTES, type = is_grid and field(5) == INTEGERS and "int32" or "float32" }
  raw.shape = is_grid and { field(3), field(2), field(1) } or { field(1) }
  raw.shape[#raw.shape + 1] = width > 1 and width or nil
  if signature == "M4T3" then
    table.insert(raw.shape, 1, field(70))
  end
  store.attributes.staggered = is_grid and math.floor(field(4) / STAGGERED_BIT) % 2 == 1 or nil
  return raw
end

local function read_header(store)
  local file = bytes.whole(store.path)
  store:check(bytes.read(file, 0, 2) == "\31\139", "not a .uni file, since it is not compressed by gzip")
  store:check(file.size > GZIP_TRAILER_BYTES, "the file is truncated")
  local trailer = bytes.read(file, file.size - GZIP_TRAILER_BYTES, GZIP_TRAILER_BYTES)
  store:check(bytes.number(trailer, 4, 4) ~= BLENDER_CONFIG_BYTES, "holds the settings of a Blender cache, not a grid")
  local start = { path = store.path, packed = store.size, size = HEADER_BYTES, packing = "gzipped" }
  local header = bytes.read(start, 0, HEADER_BYTES)
  local signature = header:sub(1, 4)
  local known = { MNT2 = true, MNT3 = true, M4T3 = true, PB02 = true, PD01 = true }
  store:check(known[signature], "is no .uni file of the kinds MNT2, MNT3, M4T3, PB02 or PD01")
  local raw = describe(store, signature, header)
  local extent = contents(store, HEADER_BYTES + 4 * arrays.count(raw.shape), trailer)
  store.attributes.signature = signature
  store.arrays.data = store:raw("data", extent, raw)
  if signature == "PB02" then
    store:check(raw.shape[2] == 4, "the header is corrupt: a particle does not have 16 bytes")
    local count, records =
      raw.shape[1], store:raw("flags", extent, { offset = raw.offset, shape = raw.shape, type = "int32" })
    local function read_flags(first, sizes)
      return records.read({ first[1], 4 }, { sizes[1], 1 }):reshape(sizes)
    end
    store.arrays = {
      position = arrays.cropped(store.arrays.data, { count, 3 }),
      flags = { type = "int32", shape = { count }, read = read_flags },
    }
  end
end

---A grid or a list of particles' values is named `data`; particles are `position` and `flags`.
---@param path string
---@return neap.Store
function uni.open(path)
  local store = stores.new(path, "mantaflow file")
  stores.guard(store, read_header, store)
  return store
end

---A grid is one frame. A staggered one is the velocity, and any other is named after its file.
---@param store neap.Store
---@return neap.DataSource?
function uni.interpret(store)
  if store.kind ~= "mantaflow file" or not store.attributes.signature:find "^MNT" then
    return nil
  end
  local is_vector, is_staggered = #store.arrays.data.shape == 4, store.attributes.staggered
  local source = sources.over(store, { dx = 1, units = sources.CELL_UNITS, attributes = {} })
  local name = store.path:match "([^/]*)%.[^.]*$":match "^(.-)[-_.%d]*$"
  name = (is_staggered or is_vector and (name == "" or name:find "^vel")) and "velocity"
    or name ~= "" and name
    or "data"
  source.tracks[name] = bare.view(store, "data", { "z", "y", "x", is_vector and "component" or nil })
  source.location = name == "velocity" and (is_staggered and "face" or "cell") or nil
  source:assume "the outermost cells, which are mantaflow's boundary, belong to the grid"
  return source
end

return uni
