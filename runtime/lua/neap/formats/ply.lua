-- PLY: a liquid's surface, or its particles, in a file for each frame. Numbered files of points with ids are a dataset.

local arrays = require "neap.data.arrays"
local binary = require "neap.native.binary"
local bytes = require "neap.data.bytes"
local disk = require "neap.disk"
local each_frame = require "neap.formats.each_frame"
local errors = require "neap.errors"
local particles = require "neap.particles"
local sequence = require "neap.sequence"
local sources = require "neap.data.source"
local system = require "neap.native.system"
local tensor = require "neap.native.tensor"
local text = require "neap.text"
local tree = require "neap.tree"

local ply = { takes = { "particles", "secondary" } }

local LONGEST_HEADER = 2 ^ 16

-- Text is read as one string, and its numbers as one list. LuaJIT holds no more than these.
local LONGEST_TEXT, MOST_NUMBERS = 2e9, 2 ^ 27

-- The properties that make up a column of vectors. Neap writes the first of each.
local VECTORS = {
  position = { { "x", "y", "z" } },
  velocity = { { "vx", "vy", "vz" }, { "velocity_x", "velocity_y", "velocity_z" }, { "v1", "v2", "v3" } },
}

local TYPES =
  { char = "i1", uchar = "u1", short = "i2", ushort = "u2", int = "i4", uint = "u4", float = "f4", double = "f8" }
for _, bits in ipairs { 8, 16, 32, 64 } do
  TYPES["int" .. bits], TYPES["uint" .. bits], TYPES["float" .. bits] =
    "i" .. bits / 8, "u" .. bits / 8, bits > 16 and "f" .. bits / 8 or nil
end

---@param elements { [integer]: neap.Tensor, mark: integer? }[] the columns of each, and a byte before its records
local function write(path, lines, elements)
  local header = "ply\nformat binary_little_endian 1.0\ncomment format_version %d\n%s\nend_header\n"
  disk.replace(path, function(temporary)
    bytes.write(temporary, function(put)
      put(header:format(disk.FORMAT_VERSION, table.concat(lines, "\n")))
      for _, columns in ipairs(elements) do
        bytes.put_rows(put, columns, function(pieces)
          return binary.records(pieces, columns.mark)
        end)
      end
    end)
  end)
end

---@param path string
---@param set neap.Particles in 2D, z is zero
---@param seconds number? from this frame to the next
function ply.write_points(path, set, seconds)
  local lines, columns = { seconds and "comment frame_seconds " .. text.exact(seconds) }, {}
  lines[#lines + 1] = set.position:size(2) == 2 and "comment axes 2" or nil
  lines[#lines + 1] = "element vertex " .. #set.id
  for i, name in ipairs { "position", unpack(tree.keys(set)) } do
    local column = set[name]
    if (i == 1 or name ~= "position") and column:rank() <= 2 then
      column = VECTORS[name] and particles.in_space(column) or column
      for k = 1, column:rank() == 2 and column:size(2) or 1 do
        local property = VECTORS[name] and VECTORS[name][1][k] or column:rank() == 2 and name .. "_" .. k or name
        lines[#lines + 1] = ("property %s %s"):format(
          column:type() == "int64" and "int" or "float",
          (property:gsub("[^%w_]", "_"))
        )
      end
      columns[#columns + 1] = column
    end
  end
  write(path, lines, { columns })
end

local function write_mesh(path, vertices, triangles)
  local lines = { "element vertex " .. #vertices, "property float x", "property float y", "property float z" }
  lines[5], lines[6] = "element face " .. #triangles, "property list uchar int vertex_indices"
  write(path, lines, { { vertices }, { triangles, mark = 3 } })
end

---@param path string
---@param data neap.Dataset
---@param given { particles: boolean?, secondary: boolean? }
---@return string[] notes
---@return integer sequences
function ply.export(path, data, given)
  local has_surface = data:has "level_set" and #data:shape "level_set" == 3
  return each_frame(path, data, function(file, frame)
    if has_surface and not (given.particles or given.secondary) then
      write_mesh(file, require("neap.liquid.surface").mesh(data, 1, frame))
    else
      ply.write_points(file, data:particles(1, frame, given.secondary and "secondary" or nil), data.dt)
    end
  end)
end

local function read_header(path)
  local file = disk.open(path, "rb")
  local start = file:read(LONGEST_HEADER) or ""
  file:close()
  local lines, offset = start:match "^(.-)\nend_header[ \r]*\n()"
  errors.check(lines and text.unmarked(lines):find "^ply%s", "%s: not a PLY file", path)
  local header, element = { offset = offset - 1, stride = 0, comments = {} }, nil
  for line in lines:gmatch "[^\r\n]+" do
    local word, first, second = line:match "^%s*(%S*)%s*(%S*)%s*(%S*)"
    if word == "format" then
      header.format = first
    elseif word == "comment" then
      header.comments[first] = tonumber(second)
    elseif word == "element" then
      errors.check(
        element or first == "vertex",
        "%s: the vertices must come first, but '%s' does",
        path,
        text.printable(first)
      )
      element, header.count = first, header.count or tonumber(second:match "^%d+$")
    elseif word == "property" and element == "vertex" then
      local kind =
        errors.check(TYPES[first], "%s: a vertex cannot have a property of type '%s'", path, text.printable(first))
      header[#header + 1] =
        { name = second, kind = kind:sub(1, 1), width = tonumber(kind:sub(2)), offset = header.stride }
      header.stride = header.stride + header[#header].width
    end
  end
  disk.check_version(path, header.comments.format_version)
  local is_known = header.format == "ascii"
    or header.format == "binary_little_endian"
    or header.format == "binary_big_endian"
  errors.check(is_known and header.count and header[1], "%s: the header has no known format, or no vertices", path)
  local least = header.count * (header.format == "ascii" and #header or header.stride)
  errors.check(header.offset + least <= select(2, system.kind(path)), "%s: the file is truncated", path)
  return header
end

local function read_binary(path, header)
  local pieces, step, is_big_endian = {}, arrays.per_piece { #header }, header.format == "binary_big_endian"
  for first = 0, math.max(0, header.count - 1), step do
    local count = math.min(step, header.count - first)
    local body = bytes.read(bytes.whole(path), header.offset + first * header.stride, count * header.stride)
    for i, it in ipairs(header) do
      pieces[i] = pieces[i] or {}
      table.insert(pieces[i], binary.field(body, it.offset, header.stride, count, it.width, it.kind, is_big_endian))
    end
  end
  local found = {}
  for i, property in ipairs(header) do
    found[property.name], pieces[i] = tensor.concatenate(pieces[i], 1), false
  end
  return found
end

local function read_text(path, header)
  local format = "%s: holds more than 2^27 numbers as text; store it as binary PLY"
  errors.check(header.count * #header <= MOST_NUMBERS, format, path)
  local body, found = disk.read(path, LONGEST_TEXT):sub(header.offset + 1), {}
  local numbers, words = {}, body:gmatch "%S+"
  for i = 1, header.count * #header do
    numbers[i] = tonumber(words() or "") or errors.raise("%s: vertex %d lacks a number", path, math.ceil(i / #header))
  end
  local rows = tensor.tensor(numbers, "float64"):reshape { header.count, #header }
  for i, property in ipairs(header) do
    found[property.name] = rows:select(2, i):to(property.kind == "f" and "float32" or "int64")
  end
  return found
end

local function read_points(path)
  local header = read_header(path)
  local set = (header.format == "ascii" and read_text or read_binary)(path, header)
  for name, spellings in pairs(VECTORS) do
    for _, parts in ipairs(spellings) do
      local x, y, z = set[parts[1]], set[parts[2]], set[parts[3]]
      if x and y then
        set[name] =
          tensor.stack({ x:to "float32", y:to "float32", z and header.comments.axes ~= 2 and z:to "float32" or nil }, 2)
        set[parts[1]], set[parts[2]], set[parts[3]] = nil, nil, nil
      end
    end
  end
  errors.check(set.position and set.id, "%s: particles need the properties x, y and id", path)
  for name, column in pairs(set) do
    errors.check(column:is_finite(), "%s: '%s' holds NaN or infinity", path, text.printable(name))
  end
  set.id = set.id:to "int64"
  return set
end

---@param path string
---@return neap.DataSource?
function ply.collect(path)
  local named = sequence.named_by(path, ".ply")
  if not named then
    return nil
  end
  local found, counts = sequence.of(named), {}
  local source =
    sources.new { kind = "PLY points", frames = (found.last - found.first) / found.step + 1, units = sources.UNSTATED }
  local function file_of(frame)
    local number = found.first + (frame - 1) * found.step
    return errors.check(found.files[number], "%s: frame %d is missing", named, number)
  end
  for frame = 1, source.frames do
    counts[frame], source.size = read_header(file_of(frame)).count, source.size + select(2, system.kind(file_of(frame)))
  end
  local seconds, counted = read_header(file_of(1)).comments.frame_seconds, arrays.of(tensor.tensor(counts, "int64"))
  source.dt = seconds and seconds > 0 and seconds * found.step or nil
  source.tracks["particles/count"] = {
    shape = {},
    type = "int64",
    stored = "the headers",
    read = function(_, first, last)
      return counted.read({ first }, { last - first + 1 })
    end,
  }
  source.sets = {
    particles = function(_, frame)
      return read_points(file_of(frame))
    end,
  }
  return source
end

return ply
