-- The CSV files that Neap writes, in which text stays text.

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

return csv
