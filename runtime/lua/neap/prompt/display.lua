-- Values as a prompt prints them.

local lexer = require "neap.prompt.lexer"
local states = require "neap.state"
local tensor = require "neap.native.tensor"
local text = require "neap.text"
local tree = require "neap.tree"

local display = {}

local MAX_ENTRIES, MAX_DEPTH, MAX_BRIEF_ELEMENTS, WIDTH = 30, 3, 8, 100

---One line, for a value that stands inside another.
---@param value any
---@return string
local function brief(value)
  if type(value) == "string" then
    return (("%q"):format(#value > WIDTH and value:sub(1, WIDTH - 3) .. "..." or value):gsub("\\\n", "\\n"))
  elseif tensor.is_tensor(value) and value:size() > MAX_BRIEF_ELEMENTS then
    return ("tensor %s, %s"):format(table.concat(value:shape(), "x"), tensor.summary(value))
  elseif tensor.is_tensor(value) then
    return (tostring(value):gsub("\n *", " "))
  elseif type(value) == "function" then
    local info = debug.getinfo(value, "S")
    local is_users = info.what ~= "C" and not info.source:find "^=%[neap%]"
    return is_users and ("function at %s:%d"):format(info.short_src, info.linedefined) or "function"
  end
  return (tostring(value):match "^[^\n]*")
end

local function label_of(key, place)
  local is_name = type(key) == "string" and key:find "^[%a_][%w_]*$" and not lexer.KEYWORDS[key]
  return key == place and "" or is_name and key .. " = " or ("[%s] = "):format(brief(key))
end

local function enclose(title, parts, depth)
  local line = #parts == 0 and "{}" or "{ " .. table.concat(parts, ", ") .. " }"
  if #line + 2 * depth > WIDTH or line:find "\n" then
    line = ("{\n" .. table.concat(parts, ",\n")):gsub("\n", "\n  ") .. "\n}"
  end
  return title .. line
end

---"neap" or "neap.nn" for the library's own tables, which are among most frames' variables.
local function library_name(value)
  local neap = require "neap"
  for name, member in next, neap do
    if rawequal(member, value) and type(value) == "table" then
      return "neap." .. name
    end
  end
  return rawequal(value, neap) and "neap" or nil
end

local function format(value, depth)
  if depth > 0 and library_name(value) then
    return library_name(value)
  end
  local meta, is_state = debug.getmetatable(value) or {}, states.is_state(value)
  if not is_state and (type(value) ~= "table" or meta.__tostring) then
    return depth == 0 and type(value) ~= "function" and tostring(value) or brief(value)
  end
  local title, keys = meta.__name and meta.__name .. " " or "", is_state and states.names(value) or tree.keys(value)
  if depth >= MAX_DEPTH and #keys > 0 then
    return title .. "{ ... }"
  end
  local parts = {}
  for place, key in ipairs(keys) do
    if #parts == MAX_ENTRIES then
      parts[#parts + 1] = ("... (%s in all)"):format(text.exact(#keys))
      break
    elseif not (meta.__name and tostring(key):find "^_") then
      local is_derived = is_state and states.given(value, key) == nil
      -- What an object holds is mostly its own business.
      local inner = meta.__name and not is_state and MAX_DEPTH or depth + 1
      parts[#parts + 1] = label_of(key, place) .. (is_derived and "(computed when read)" or format(value[key], inner))
    end
  end
  return enclose(title, parts, depth)
end

---@param ... any
---@return string
function display.values(...)
  local parts = {}
  for i = 1, select("#", ...) do
    parts[i] = format(select(i, ...), 0)
  end
  return table.concat(parts, "\t")
end

return display
