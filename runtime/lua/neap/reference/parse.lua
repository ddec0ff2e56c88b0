-- Reads the LuaCATS comments of a Lua file.

local types = require "neap.reference.types"

local parse = {}

---@class neap.Slot a parameter, a result or a field
---@field name string?
---@field type string
---@field about string

---@class neap.Comment
---@field about string
---@field params neap.Slot[]
---@field returns neap.Slot[]
---@field type string? of a value that is no function
---@field generic string?

---@class neap.Type a class or an alias
---@field name string
---@field about string
---@field alias string?
---@field parent string?
---@field fields neap.Slot[]
---@field notes string[] its operators and overloads, as they are written
---@field methods table<string, neap.Comment>

---@class neap.Parsed
---@field named table<string, neap.Comment> by the last part of the name that follows it
---@field lines table<integer, neap.Comment> by the line that follows it
---@field types neap.Type[]

local function slot(name, rest)
  local type, about = types.split_off(rest)
  type = name and name:find "%?$" and type .. "?" or type
  return { name = name and name:gsub("%?$", ""), type = type, about = about }
end

local TAGS = {}

function TAGS.param(comment, rest)
  table.insert(comment.params, slot(rest:match "^(%S+)%s*(.*)"))
end

TAGS["return"] = function(comment, rest)
  local result = slot(nil, rest)
  result.name, result.about = result.about:match "^(%S*)%s*(.*)"
  result.name = result.name ~= "" and result.name or nil
  table.insert(comment.returns, result)
end

function TAGS.type(comment, rest)
  comment.type = types.split_off(rest)
  local list, result = comment.type:match "^fun(%b()):?%s*(.*)"
  for _, param in ipairs(list and list ~= "()" and types.split(list:sub(2, -2), ",") or {}) do
    comment.params[#comment.params + 1] = not param:find "^self:" and slot(param:match "^([^:]*):%s*(.*)") or nil
  end
  comment.returns[1] = list and result ~= "" and slot(nil, result) or nil
end

function TAGS.generic(comment, rest)
  comment.generic = rest
end

function TAGS.class(comment, rest, parsed)
  local name, parent = rest:match "^([%w_.]+):?%s*(.*)"
  comment.class = { name = name, about = comment.about, fields = {}, notes = {}, methods = {} }
  comment.class.parent = rest:find "^[%w_.]+:" and types.split_off(parent) or nil
  table.insert(parsed.types, comment.class)
end

function TAGS.alias(comment, rest, parsed)
  local name, type = rest:match "^(%S+)%s*(.*)"
  local alias =
    { name = name, about = comment.about, alias = types.split_off(type), fields = {}, notes = {}, methods = {} }
  table.insert(parsed.types, alias)
end

function TAGS.field(comment, rest)
  if comment.class and not rest:find "^package " and not rest:find "^private " then
    table.insert(comment.class.fields, slot(rest:match "^(%S+)%s*(.*)"))
  end
end

function TAGS.operator(comment, rest, _, tag)
  table.insert(comment.class and comment.class.notes or {}, ("---@%s %s"):format(tag, rest))
end

TAGS.overload = TAGS.operator

local function read_line(comment, line, parsed)
  local tag, rest = line:match "^@(%a+)%s*(.*)"
  if TAGS[tag] then
    TAGS[tag](comment, rest, parsed, tag)
  elseif not tag then
    comment.about = comment.about == "" and line or comment.about .. " " .. line
  end
end

---@param source string
---@return neap.Parsed
function parse.file(source)
  local parsed, classes, number, comment = { named = {}, lines = {}, types = {} }, {}, 0, nil
  for line in (source .. "\n"):gmatch "([^\n]*)\n" do
    number = number + 1
    local said = line:match "^%s*%-%-%-%s*(.-)%s*$"
    if said then
      comment = comment or { about = "", params = {}, returns = {} }
      read_line(comment, said, parsed)
    else
      if comment and comment.class then
        classes[line:match "^local ([%w_]+) =" or ""] = comment.class
      end
      local defined = line:match "^function ([%w_.:]+)%(" or line:match "^([%w_][%w_., ]*) = " or ""
      for owner, mark, name in (defined .. ","):gmatch "([%w_.]+)([.:])([%w_]+)," do
        if classes[owner] and not name:find "^_" then
          -- A method that is wrapped after its definition keeps its comment.
          local methods = classes[owner].methods
          methods[name] = comment or methods[name] or { about = "", params = {}, returns = {} }
        end
        parsed.named[name] = mark == "." and comment or parsed.named[name]
      end
      parsed.lines[number], comment = comment, nil
    end
  end
  return parsed
end

return parse
