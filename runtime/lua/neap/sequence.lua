-- Numbered files, such as smoke.0001.vdb, named by a pattern: smoke.####.vdb, smoke.%04d.vdb or smoke.$F4.vdb.

local disk = require "neap.disk"
local errors = require "neap.errors"
local system = require "neap.native.system"
local tree = require "neap.tree"

local sequence = {}

---@class neap.Pattern
---@field text string as it was given
---@field folder string
---@field before string the name's start
---@field after string
---@field package digits integer
local Pattern = {}
Pattern.__index = Pattern

local MARKS = { "^(.-)(#+)([^#]*)$", "^(.*)%%(%d?%d?)d(.*)$", "^(.*)%${F(%d?)}(.*)$", "^(.*)%$F(%d?)([^F].*)$" }

---Nil if the file's name has no place for a number.
---@param path string
---@return neap.Pattern?
function sequence.pattern(path)
  for _, marks in ipairs(MARKS) do
    local before, digits, after = path:match("[^/]*$"):match(marks)
    if before then
      digits = tonumber(digits) or #digits
      local folder = disk.folder_of(path)
      return setmetatable({ text = path, folder = folder, before = before, after = after, digits = digits }, Pattern)
    end
  end
end

local function in_folder(self, name)
  return self.text:match "^(.-)[^/]*$" .. name
end

---@param number integer
---@return string
function Pattern:path(number)
  local sign, digits = ("%d"):format(number):match "^(%-?)(.*)"
  return in_folder(self, self.before .. sign .. ("0"):rep(self.digits - #sign - #digits) .. digits .. self.after)
end

---The files that there are, by number. Their numbers may be padded otherwise than the pattern's.
---@return table<integer, string>
function Pattern:files()
  local files = {}
  local names = system.kind(self.folder) == "folder" and system.list(self.folder) or {}
  table.sort(names)
  for _, name in ipairs(names) do
    local digits = name:sub(#self.before + 1, -#self.after - 1)
    local number = name == self.before .. digits .. self.after and #digits < 10 and tonumber(digits:match "^%-?%d+$")
    if number and files[number] ~= self:path(number) then
      files[number] = in_folder(self, name)
    end
  end
  return files
end

---The patterns of the numbered files of one extension in a folder.
---@param folder string
---@param extension string
---@return string[]
function sequence.found_in(folder, extension)
  local patterns = {}
  for _, name in ipairs(system.kind(folder) == "folder" and system.list(folder) or {}) do
    local before, after = name:match "^(.-)%d+(%D*)$"
    if before and disk.extension(name) == extension then
      patterns[(folder == "." and "" or folder:gsub("/*$", "/", 1)) .. before .. "####" .. after] = true
    end
  end
  return tree.keys(patterns)
end

---The path, if it has this extension; or the pattern of the one such sequence in a folder or in its `data`, where
---Blender keeps it. A run's folder stands for its frames.h5, and gives nil.
---@param path string
---@param extension string
---@return string?
function sequence.named_by(path, extension)
  if system.kind(path) ~= "folder" then
    return disk.extension(path) == extension and path or nil
  end
  local found = sequence.found_in(path, extension)
  found = #found == 0 and sequence.found_in(path:gsub("/*$", "/data", 1), extension) or found
  errors.check(#found <= 1, "%s: holds several sequences; name one of %s", path, table.concat(found, ", "))
  return not system.kind(path .. "/frames.h5") and found[1] or nil
end

---@class neap.Sequence
---@field pattern neap.Pattern
---@field files table<integer, string>
---@field first integer
---@field last integer
---@field step integer more than 1 if every so many frames were saved, evenly

---The files of a pattern, of which there must be some.
---@param pattern neap.Pattern
---@return neap.Sequence
function sequence.open(pattern)
  local files = pattern:files()
  local numbers = tree.keys(files)
  if #numbers == 0 then
    local others = sequence.found_in(pattern.folder, disk.extension(pattern.text))
    errors.check(system.kind(pattern.folder), "%s: its folder does not exist", pattern.text)
    errors.raise("%s: no file matches%s", pattern.text, others[1] and "; there is " .. table.concat(others, ", ") or "")
  end
  local step = #numbers > 2 and numbers[2] - numbers[1] or 1
  for i = 2, #numbers do
    step = numbers[i] - numbers[i - 1] == step and step or 1
  end
  return { pattern = pattern, files = files, first = numbers[1], last = numbers[#numbers], step = step }
end

---The files of a pattern, or one file alone.
---@param path string
---@return neap.Sequence
function sequence.of(path)
  local pattern = not system.kind(path) and sequence.pattern(path)
  if pattern then
    return sequence.open(pattern)
  end
  errors.check(system.kind(path), "%s: No such file or directory", path)
  local number = tonumber(path:match "(%d?%d?%d?%d?%d?%d)%.[^./]*$") or 1
  return { pattern = sequence.pattern "#", files = { [number] = path }, first = number, last = number, step = 1 }
end

return sequence
