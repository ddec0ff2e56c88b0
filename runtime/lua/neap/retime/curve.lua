-- A curve of keys, from a CSV file or a list: monotone cubic pieces (Fritsch and Butland), so that time never turns
-- back between two keys, and stands still between two equal ones.

local disk = require "neap.disk"
local errors = require "neap.errors"
local text = require "neap.text"

local curves = {}

local MAX_BYTES = 16e6

---What a spreadsheet saves as Unicode text. Only its ASCII matters here.
local function narrowed(contents)
  local is_little = contents:find "^\255\254" or contents:find "^[^%z]%z[^%z]%z"
  if not (is_little or contents:find "^\254\255" or contents:find "^%z[^%z]%z") then
    return (text.unmarked(contents):gsub("\194\160", " "):gsub("\226\136\146", "-"))
  end
  return (
    contents:gsub("^[\254\255][\254\255]", ""):gsub("(.)(.)", function(a, b)
      return (is_little and b or a) == "\0" and (is_little and a or b) or "?"
    end)
  )
end

local function cells_of(line, separator)
  local cells = {}
  line = line:gsub('"([^"]*)"', function(quoted)
    return (quoted:gsub(separator, "\1"))
  end)
  for cell in (line .. separator):gmatch(separator == " " and "%S+" or "(.-)" .. separator) do
    cells[#cells + 1] = cell:gsub("\1", separator):match "^%s*(.*%S)" or ""
  end
  return cells
end

local function number_of(cell)
  cell = cell or ""
  return cell:find "^[+-]?[%d.,]+[eE]?[+-]?%d*$" and tonumber((cell:gsub(",", "."))) or nil
end

---Splits a line at whichever separator gives it the most numbers, or else the most cells.
local function row_of(line)
  local best, most = {}, -1
  for _, separator in ipairs { ";", "\t", "|", ",", " " } do
    local cells, numbers = cells_of(line, separator), 0
    for _, cell in ipairs(cells) do
      numbers = numbers + (number_of(cell) and 1 or 0)
    end
    if #cells > 1 and math.min(numbers, 2) > most then
      best, most = cells, math.min(numbers, 2)
    end
  end
  return most < 0 and { line:match "^%s*(.-)%s*$" } or best
end

---The places of the two columns, if this row names them.
local function columns_of(row)
  local output, input
  for i, cell in ipairs(row) do
    output = output or cell:lower():find "^[#%s]*out" and i
    input = input or (cell:lower():find "^[#%s]*in[^d]" or cell:lower() == "in" or cell:lower():find "^source") and i
  end
  return output and input and { output, input }
end

---Whether a row is meant as a key, even a faulty one, and not as a title such as "fps,24".
local function is_key(row, columns)
  local output, input = row[columns and columns[1] or 1] or "", row[columns and columns[2] or 2]
  local is_botched = output == "" or output:find "%d" or output:lower():find "^n/?an?$" or output:lower():find "^%-?inf"
  return number_of(output) or number_of(input) and (columns or is_botched)
end

local function read_key(path, number, row, columns, has_decimal_commas)
  local key = { line = number }
  while not columns and #row > 2 and (row[1] == "" or row[#row] == "") do
    table.remove(row, row[1] == "" and 1 or #row)
  end
  local format = "%s:%d: a row must be output,input, but has %d columns; a header can name those two among others"
  errors.check(columns or #row <= 2, format, path, number, #row)
  for i, what in ipairs { "output", "input" } do
    local cell = row[columns and columns[i] or i] or ""
    key[i] = number_of(cell)
    local found = cell == "" and "missing" or errors.describe((cell:gsub("[^ -~]", "?")))
    errors.check(
      key[i] and math.abs(key[i]) < 1e9,
      "%s:%d: the %s frame must be a number, but is %s",
      path,
      number,
      what,
      found
    )
    local grouped = has_decimal_commas and "^[+-]?[1-9]%d?%d?%.%d%d%d$" or "^[+-]?[1-9]%d?%d?,%d%d%d$"
    errors.check(
      not cell:find(grouped),
      "%s:%d: '%s' could be thousands or decimals; add a 0, or drop the mark",
      path,
      number,
      cell
    )
  end
  return key
end

---The keys of a CSV file, whose rows are `output,input`. Titles, a header and comments may stand above them.
---@param path string
---@return number[][]
function curves.read(path)
  local keys, columns, number = {}, nil, 0
  local contents = narrowed(disk.read(path, MAX_BYTES)):gsub("\r\n?", "\n"):gsub("\26$", "") .. "\n"
  local has_decimal_commas = contents:find "%d[;\t]%s*%-?%d+,%d" or contents:find "%d,%d+[;\t]%s*%-?%d"
  for line in contents:gmatch "(.-)\n" do
    number = number + 1
    errors.check(#line < 4096, "%s:%d: the line is too long for a curve", path, number)
    local row = row_of((line:gsub("(%d)%s*#.*", "%1")))
    local named, is_blank = columns_of(row), table.concat(row) == "" or line:find "^%s*#" or line:find "^```"
    if named and not is_key(row, columns) then
      columns = named
    elseif not is_blank and (#keys > 0 or is_key(row, columns)) then
      keys[#keys + 1] = read_key(path, number, row, columns, has_decimal_commas)
    end
  end
  errors.check(#keys > 0, "%s: has no keys; each row should be an output frame and the input frame that it shows", path)
  return keys
end

local function sorted(given, origin)
  local keys = {}
  for i, key in ipairs(given) do
    local is_pair = type(key) == "table" and type(key[1]) == "number" and type(key[2]) == "number"
    errors.check(
      is_pair and math.abs(key[1]) + math.abs(key[2]) < 2e9,
      "%s: key %d must be { output, input }",
      origin,
      i
    )
    keys[i] = { key[1], key[2], line = key.line or i }
  end
  table.sort(keys, function(a, b)
    return a[1] < b[1] or a[1] == b[1] and a.line < b.line
  end)
  local distinct = {}
  for _, key in ipairs(keys) do
    local last = distinct[#distinct]
    if last and last[1] == key[1] then
      local format = "%s:%d: output frame %g shows input frame %g, but also %g"
      errors.check(last[2] == key[2], format, origin, key.line, key[1], key[2], last[2])
    else
      distinct[#distinct + 1] = key
    end
  end
  return distinct
end

local function chord(keys, i)
  local width = keys[i + 1][1] - keys[i][1]
  return (keys[i + 1][2] - keys[i][2]) / width, width
end

local function slope_at(keys, i)
  if i == 1 or i == #keys then
    return (chord(keys, math.min(i, #keys - 1)))
  end
  local before, near = chord(keys, i - 1)
  local after, far = chord(keys, i)
  return before * after > 0 and 3 * (near + far) / ((near + 2 * far) / before + (2 * near + far) / after) or 0
end

---A function from an output frame to the input time and its rate, which holds the end keys beyond them; and the
---first and last keys' output frames.
---@param given number[][]
---@param origin string
---@return fun(frame: number): number, number
---@return number first
---@return number last
function curves.through(given, origin)
  errors.check(#given > 0, "%s: has no keys", origin)
  local keys = sorted(given, origin)
  local function at(frame)
    if #keys == 1 or frame < keys[1][1] or frame > keys[#keys][1] then
      return keys[frame < keys[1][1] and 1 or #keys][2], 0
    end
    local low, high = 1, #keys
    while high - low > 1 do
      local middle = math.floor((low + high) / 2)
      low, high = keys[middle][1] <= frame and middle or low, keys[middle][1] <= frame and high or middle
    end
    local mean, width = chord(keys, low)
    local s, start, finish = (frame - keys[low][1]) / width, slope_at(keys, low), slope_at(keys, high)
    local square, cube = 3 * mean - 2 * start - finish, start + finish - 2 * mean
    return keys[low][2] + width * s * (start + s * (square + s * cube)), start + s * (2 * square + 3 * s * cube)
  end
  return at, keys[1][1], keys[#keys][1]
end

return curves
