-- JSON. Keys are written in order and numbers in full, so equal values give equal text and read back equal.

local errors = require "neap.errors"
local native = require "neap.native.json"
local tensor = require "neap.native.tensor"
local text = require "neap.text"
local tree = require "neap.tree"

local json = {}

---Encodes as `null`, which decodes as nil.
json.null = setmetatable({}, { __name = "null" })

local LIST = {}

---Marks a list, so that it encodes as one even if it is empty.
---@param list any[]
---@return any[]
function json.list(list)
  return setmetatable(list, LIST)
end

local MAX_DEPTH = 64
local ESCAPES = { ['"'] = '\\"', ["\\"] = "\\\\", ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t" }

local function escape(character)
  return ESCAPES[character] or ("\\u%04x"):format(character:byte())
end

local function quote(value)
  return '"' .. value:gsub('[%c"\\]', escape) .. '"'
end

local encode

local function encode_table(value, indent, path, depth)
  local keys, parts, inner = tree.keys(value), {}, indent and indent .. "  "
  local is_list, is_flat = #keys > 0 or getmetatable(value) == LIST, true
  for i, key in ipairs(keys) do
    is_list, is_flat = is_list and key == i, is_flat and type(value[key]) ~= "table"
  end
  for i, key in ipairs(keys) do
    if not is_list and type(key) ~= "string" then
      errors.raise("%s has the key %s, but must be a list or have only names", path, errors.describe(key))
    end
    local part = encode(value[key], inner, depth < 4 and path .. "." .. key or path, depth + 1)
    parts[i] = is_list and part or quote(key) .. ": " .. part
  end
  local open, close = is_list and "[" or "{", is_list and "]" or "}"
  if not indent or #keys == 0 or (is_list and is_flat) then
    return open .. table.concat(parts, ", ") .. close
  end
  return open .. "\n" .. inner .. table.concat(parts, ",\n" .. inner) .. "\n" .. indent .. close
end

function encode(value, indent, path, depth)
  local kind = type(value)
  if kind == "number" then
    errors.check(math.abs(value) < math.huge, "%s is NaN or infinite", path)
    return text.exact(value)
  elseif kind == "string" then
    return quote(value)
  elseif kind == "boolean" then
    return tostring(value)
  elseif value == nil or rawequal(value, json.null) then
    return "null"
  elseif tensor.is_tensor(value) then
    return encode(value:totable(), indent, path, depth)
  end
  errors.check(kind == "table", "%s is %s, which JSON cannot hold", path, errors.describe(value))
  errors.check(depth < MAX_DEPTH, "%s contains itself", path)
  return encode_table(value, indent, path, depth)
end

---One line. A tensor becomes a number or nested lists, and an empty table an object.
---@param value any
---@param name string? what errors call the value
---@return string
function json.encode(value, name)
  return encode(value, nil, name or "value", 0)
end

---An entry to a line, as a file's text.
---@param value any
---@param name string? what errors call the value
---@return string
function json.pretty(value, name)
  return encode(value, "", name or "value", 0) .. "\n"
end

---@param source string
---@param origin string? where the text came from, for errors
---@return any
function json.decode(source, origin)
  local value, fault = native.parse(source)
  if fault then
    local _, breaks = source:sub(1, fault - 1):gsub("\n", "")
    errors.raise("%s: not valid JSON at line %d", origin or "json.decode", breaks + 1)
  end
  return value
end

return json
