-- Words, numbers, sizes, durations and tables as people read them.

local text = {}

---Drops the byte order mark with which some editors start UTF-8.
---@param contents string
---@return string
function text.unmarked(contents)
  return (contents:gsub("^\239\187\191", ""))
end

---The shortest usual form that reads back as the same number.
---@param value number
---@return string
function text.exact(value)
  if value % 1 == 0 and math.abs(value) <= 2 ^ 53 then
    return ("%.0f"):format(value)
  end
  for digits = 15, 16 do
    local form = ("%%.%dg"):format(digits):format(value)
    if tonumber(form) == value then
      return form
    end
  end
  return ("%.17g"):format(value)
end

---A number to a few digits, though a whole one in full.
---@param value number
---@param digits integer? 6, if absent
---@return string
function text.rounded(value, digits)
  return value % 1 == 0 and math.abs(value) <= 2 ^ 53 and text.exact(value)
    or ("%%.%dg"):format(digits or 6):format(value)
end

---@param count number
---@return string
function text.bytes(count)
  local units, unit = { "bytes", "kB", "MB", "GB", "TB", "PB" }, 1
  while count >= 999.5 and unit < #units do
    count, unit = count / 1000, unit + 1
  end
  return ("%.3g %s"):format(count, units[unit])
end

---@param seconds number
---@return string
function text.duration(seconds)
  local whole = math.floor(seconds + 0.5)
  if seconds < 9.95 then
    return ("%.1f s"):format(seconds)
  elseif whole < 60 then
    return ("%d s"):format(whole)
  elseif whole < 3600 then
    return ("%d min %02d s"):format(math.floor(whole / 60), whole % 60)
  end
  return ("%d h %02d min"):format(math.floor(whole / 3600), math.floor(whole % 3600 / 60))
end

---"1 frame", "2 frames".
---@param count integer
---@param noun string
---@return string
function text.count(count, noun)
  return ("%s %s%s"):format(text.exact(count), noun, count == 1 and "" or "s")
end

---Lines with their columns aligned.
---@param rows string[][]
---@param indent string?
---@return string
function text.columns(rows, indent)
  local widths, lines = {}, {}
  for _, row in ipairs(rows) do
    for i, cell in ipairs(row) do
      widths[i] = math.max(widths[i] or 0, i < #row and #cell or 0)
    end
  end
  for _, row in ipairs(rows) do
    local cells = {}
    for i, cell in ipairs(row) do
      cells[i] = cell .. (" "):rep(widths[i] - #cell)
    end
    lines[#lines + 1] = ((indent or "") .. table.concat(cells, "  ")):match "^.*%S" or ""
  end
  return table.concat(lines, "\n")
end

---What another program wrote must not reach the terminal as control codes.
---@param words string
---@return string
function text.printable(words)
  return (words:gsub("%c", "?"))
end

---A word that a shell passes on unchanged.
---@param word string
---@return string
function text.shell_word(word)
  return word:find "^[%w_./=:,+-]+$" and word or "'" .. word:gsub("'", [['\'']]) .. "'"
end

return text
