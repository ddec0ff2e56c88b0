-- Zip archives, with the 64-bit extension.
--
--   (header, name, bytes) for each member; the directory; (the 64-bit end, its locator); the end, with a comment

local arrays = require "neap.data.arrays"
local binary = require "neap.native.binary"
local bytes = require "neap.data.bytes"
local errors = require "neap.errors"
local zlib = require "neap.native.zlib"

local zip = {}

local number, pack = bytes.number, bytes.pack

local MEMBER, ENTRY, END, WIDE_END, LOCATOR = "PK\3\4", "PK\1\2", "PK\5\6", "PK\6\6", "PK\6\7"
local MEMBER_BYTES, ENTRY_BYTES, END_BYTES, WIDE_END_BYTES, LOCATOR_BYTES = 30, 46, 22, 56, 20
local STORED, DEFLATED, WIDE_FIELD, WIDE_VERSION, UTF8_FLAG, FIRST_DATE = 0, 8, 1, 45, 0x800, 0x21
-- In a field of four bytes, this says that the number is among the wide ones.
local ELSEWHERE = 0xFFFFFFFF
local LARGEST_DIRECTORY = 2 ^ 27

zip.LONGEST_TEXT = 0xFFFF

local function corrupt(path)
  errors.raise("%s: the file is corrupt (its zip directory is not sound)", path)
end

---@return string directory
---@return string comment
local function read_directory(file)
  local length = math.min(file.size, LOCATOR_BYTES + END_BYTES + zip.LONGEST_TEXT)
  local tail = bytes.read(file, file.size - length, length)
  local _, stop = tail:sub(1, -END_BYTES + #END - 1):find("^.*" .. END)
  if not stop then
    local is_zip = file.size < #MEMBER or bytes.read(file, 0, #MEMBER) == MEMBER
    errors.raise("%s: %s", file.path, is_zip and "the file is truncated" or "not a zip archive")
  end
  local at = stop - #END
  local size, offset, comment_size = number(tail, at + 12, 4), number(tail, at + 16, 4), number(tail, at + 20, 2)
  errors.check(at + END_BYTES + comment_size <= #tail, "%s: the file is truncated", file.path)
  if at >= LOCATOR_BYTES and tail:sub(at - LOCATOR_BYTES + 1, at - LOCATOR_BYTES + #LOCATOR) == LOCATOR then
    local wide = bytes.read(file, number(tail, at - LOCATOR_BYTES + 8, 8), WIDE_END_BYTES)
    size, offset = number(wide, 40, 8), number(wide, 48, 8)
  end
  if size > LARGEST_DIRECTORY then
    corrupt(file.path)
  end
  return bytes.read(file, offset, size), tail:sub(at + END_BYTES + 1, at + END_BYTES + comment_size)
end

---Replaces the numbers that were too large for their fields.
local function widen(extra, numbers)
  local at = 0
  while at < #extra and number(extra, at, 2) ~= WIDE_FIELD do
    at = at + 4 + number(extra, at + 2, 2)
  end
  for i, value in ipairs(numbers) do
    if value == ELSEWHERE and at < #extra then
      numbers[i], at = number(extra, at + 4, 8), at + 8
    end
  end
  return unpack(numbers)
end

---@class neap.ZipMember: neap.Extent
---@field name string
---@field fault string? why it cannot be read

---@param path string
---@return neap.ZipMember[]
---@return string comment
function zip.list(path)
  local file = bytes.whole(path)
  local directory, comment = read_directory(file)
  local members, at = {}, 0
  while at < #directory do
    local function field(offset, width)
      return number(directory, at + offset, width)
    end
    local name_end = at + ENTRY_BYTES + field(28, 2)
    local extra = directory:sub(name_end + 1, name_end + field(30, 2))
    local size, packed, start = widen(extra, { field(24, 4), field(20, 4), field(42, 4) })
    local header = directory:sub(at + 1, at + #ENTRY) == ENTRY and bytes.read(file, start, MEMBER_BYTES) or ""
    if header:sub(1, #MEMBER) ~= MEMBER then
      corrupt(path)
    end
    members[#members + 1] = {
      path = path,
      name = directory:sub(at + ENTRY_BYTES + 1, name_end),
      offset = start + MEMBER_BYTES + number(header, 26, 2) + number(header, 28, 2),
      size = size,
      packed = packed,
      packing = field(10, 2) == DEFLATED and "deflated" or nil,
      checksum = field(16, 4),
      fault = field(8, 2) % 2 == 1 and "is encrypted"
        or field(10, 2) ~= STORED and field(10, 2) ~= DEFLATED and "is compressed by something other than deflate"
        or nil,
    }
    at = name_end + #extra + field(32, 2)
  end
  return members, comment
end

---What a member's header and its entry in the directory share.
local function description(name, checksum, extra)
  local sizes = pack("44422", checksum, ELSEWHERE, ELSEWHERE, #name, #extra)
  return pack("22222", WIDE_VERSION, UTF8_FLAG, STORED, 0, FIRST_DATE) .. sizes
end

---Writes members without compression, each as some text and then an array's numbers.
---@param path string
---@param members { name: string, text: string, array: neap.Array? }[]
---@param comment string
function zip.write(path, members, comment)
  bytes.write(path, function(put)
    local entries, offset = {}, 0
    for i, member in ipairs(members) do
      local name, checksum, size = member.name, 0, 0
      errors.check(#name <= zip.LONGEST_TEXT, "%s: the name %s is too long", path, errors.describe(name))
      local function header()
        local extra = pack("2288", WIDE_FIELD, 16, size, size)
        return MEMBER .. description(name, checksum, extra) .. name .. extra
      end
      local function add(text)
        put(text)
        checksum, size = zlib.checksum_of(text, checksum), size + #text
      end
      put(header())
      add(member.text)
      if member.array then
        arrays.each_piece(member.array, function(piece)
          add(binary.bytes_of(piece))
        end)
      end
      put(header(), offset)
      local extra = pack("22888", WIDE_FIELD, 24, size, size, offset)
      local place = pack("22244", 0, 0, 0, 0, ELSEWHERE)
      entries[i] = ENTRY .. pack("2", WIDE_VERSION) .. description(name, checksum, extra) .. place .. name .. extra
      offset = offset + #header() + size
    end
    local directory, count = table.concat(entries), #entries
    put(directory)
    -- NumPy knows an empty archive only by a plain end at its very start.
    if count > 0 then
      local versions = pack("82244", WIDE_END_BYTES - 12, WIDE_VERSION, WIDE_VERSION, 0, 0)
      put(WIDE_END .. versions .. pack("8888", count, count, #directory, offset))
      put(LOCATOR .. pack("484", 0, offset + #directory, 1))
    end
    count = math.min(count, 0xFFFF)
    put(END .. pack("2222442", 0, 0, count, count, #directory, math.min(offset, ELSEWHERE), #comment) .. comment)
  end)
end

return zip
