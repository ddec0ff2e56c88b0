-- CSV files: those that Neap writes, in which text stays text, and tables of numbers as people save them.

local disk = require "neap.disk"
local errors = require "neap.errors"
local text = require "neap.text"

local csv = {}

---A spreadsheet runs text that starts like a formula, unless an apostrophe comes first.
---@param value any
---@return string
local function cell(value)
  if type(value) ~= "string" then
    return value == nil and "" or type(value) == "number" and text.exact(value) or tostring(value)
  end
  value = value:find "^[=+@\t\r-]" and "'" .. value or value
  return value:find '[",;\r\n]' and '"' .. value:gsub('"', '""') .. '"' or value
end

---@param columns string[]
---@param row table<string, any>? the header, if absent
---@return string
function csv.line(columns, row)
  local cells = {}
  for i, name in ipairs(columns) do
    cells[i] = cell((row or { [name] = name })[name])
  end
  return table.concat(cells, ",") .. "\n"
end

---The columns of such a file, and the numbers in its rows.
---@param contents string
---@return string[] columns
---@return table<string, number>[] rows
function csv.numbers(contents)
  local columns, rows, row, column, place = {}, {}, nil, 1, 1
  while place <= #contents do
    local word = contents:match('^"[^"]*"', place) or contents:match("^[^,\n]*", place)
    while contents:find('^"[^"]*"', place + #word) do
      word = word .. contents:match('^"[^"]*"', place + #word)
    end
    place = place + #word + 1
    if row then
      row[columns[column] or ""] = tonumber(word)
    else
      columns[column] = word:gsub('^"(.*)"$', "%1"):gsub('""', '"')
    end
    column = column + 1
    if contents:sub(place - 1, place - 1) ~= "," then
      rows[#rows + 1], row, column = row, {}, 1
    end
  end
  return columns, rows
end

local MAX_BYTES = 2 ^ 28

---@class neap.Sheet
---@field path string
---@field names string[]
---@field units string[]? the line under the names, if it has no numbers
---@field rows { line: integer, [integer]: string }[]
---@field separator string
local Sheet = {}
Sheet.__index = Sheet

---A line's cells, trimmed and unquoted, without the empty ones at its end.
local function split(line, separator)
  local cells, place = {}, 1
  while place <= #line do
    local quoted = select(2, line:find('^ *".-" *%f[%z' .. separator .. "]", place))
    local last = quoted or (line:find(separator, place, true) or #line + 1) - 1
    local word = line:sub(place, last):match "^%s*(.-)%s*$"
    cells[#cells + 1], place = quoted and word:sub(2, -2):gsub('""', '"'):match "^%s*(.-)%s*$" or word, last + 2
  end
  while cells[#cells] == "" do
    cells[#cells] = nil
  end
  return cells
end

---Where commas do not separate cells, one may be the decimal mark.
local function parse(word, separator)
  word = word:gsub("^\u{2212}", "-")
  local number = not word:find "[xXbB]" and tonumber((separator == "," and word or word:gsub(",", ".")))
  return number and math.abs(number) < 3e38 and number or nil
end

---@param row integer
---@param column integer
---@return number
function Sheet:number(row, column)
  local word = self.rows[row][column] or ""
  local number = parse(word, self.separator)
  if not number then
    local message = "%s:%d: '%s' must be a finite number, but is %s"
    local found = word == "" and "empty" or errors.describe(word)
    errors.raise(message, self.path, self.rows[row].line, text.printable(self.names[column]), found)
  end
  return number --[[@as number]]
end

---Whether any row has a number there.
---@param column integer
---@return boolean
function Sheet:is_numeric(column)
  for _, row in ipairs(self.rows) do
    if parse(row[column] or "", self.separator) then
      return true
    end
  end
  return false
end

local function is_mostly_numbers(cells, separator)
  local count = 0
  for _, word in ipairs(cells) do
    count = count + (parse(word, separator) and 1 or 0)
  end
  return count > 0 and 2 * count >= #cells
end

---A table whose cells are separated by commas, semicolons or tabs. Its header is the first of the widest lines above
---the numbers, so a title before it and units after it are passed over, as are empty lines.
---@param path string
---@return neap.Sheet
function csv.read(path)
  local contents, lines, line = disk.read(path, MAX_BYTES):gsub("^\u{FEFF}", ""), {}, 0
  errors.check(not contents:find "%z", "%s: it is not UTF-8 text; save it as CSV UTF-8", path)
  for words in (contents:gsub("\r\n?", "\n") .. "\n"):gmatch "(.-)\n" do
    line = line + 1
    lines[#lines + 1] = words:find '[^%s,;"]' and { words = words, line = line } or nil
  end
  local middle = lines[math.ceil((#lines + 1) / 2)] or { words = "" }
  local separator = middle.words:find "%S *\t.*%S" and "\t" or middle.words:find ";" and ";" or ","
  local self = setmetatable({ path = path, rows = {}, separator = separator }, Sheet)
  local is_titled = false
  for _, found in ipairs(lines) do
    local is_comment, cells = found.words:find "^# ", split(found.words:gsub("^# ", ""), separator)
    if not is_comment and (self.rows[1] or is_mostly_numbers(cells, separator)) then
      errors.check(self.names, "%s:%d: a line of column names must come before the numbers", path, found.line)
      local message = "%s:%d: the line has %d cells, but the header has %d"
      errors.check(#cells <= #self.names, message, path, found.line, #cells, #self.names)
      cells.line, self.rows[#self.rows + 1] = found.line, cells
    elseif not self.rows[1] and (not self.names or #cells > #self.names or is_titled) then
      self.names, self.units, is_titled = cells, nil, is_comment or #cells == 1
    elseif not self.rows[1] and not is_comment then
      self.units = cells
    end
  end
  errors.check(self.rows[1], "%s: it has no line of numbers", path)
  return self
end

return csv
