-- Completion of names, of the keys in a call's table of options, and of an option's choices.

local lexer = require "neap.prompt.lexer"
local reference = require "neap.reference"
local states = require "neap.state"
local tree = require "neap.tree"
local types = require "neap.reference.types"

local complete = {}

local NONE = { text = "" }
local BRACKETS = { ["("] = true, ["["] = true, ["{"] = true, ["function"] = true }

---The names of `a.b:c`, which ends at this token. Nil unless it is names all the way.
local function path_at(tokens, at)
  local path = {}
  while (tokens[at] or NONE).kind == "name" do
    table.insert(path, 1, tokens[at].text)
    if not (tokens[at - 1] or NONE).text:find "^[.:]$" then
      return path
    end
    at = at - 2
  end
end

---The place of the bracket or block that is open at this token, and how many commas have followed it.
local function opening(tokens, at)
  local depth, commas = tokens[at].depth, 0
  for i = at - 1, 1, -1 do
    if tokens[i].depth < depth then
      return BRACKETS[tokens[i].text] and i, commas
    end
    commas = commas + (tokens[i].depth == depth and tokens[i].text == "," and 1 or 0)
  end
end

local function parameter_type(session, tokens, callee, place)
  local path = path_at(tokens, callee)
  local entry = path and reference.find(session:look_up(path))
  return entry and entry.params[place] and entry.params[place].type
end

---The documented type of the value that starts at this token, as an argument or inside one.
local function type_at(session, tokens, at)
  local before = tokens[at - 1] or NONE
  if before.kind == "name" then
    return parameter_type(session, tokens, at - 1, 1)
  end
  local open, commas = opening(tokens, at)
  if open and tokens[open].text == "(" then
    return parameter_type(session, tokens, open - 1, commas + 1)
  end
  local outer = open and tokens[open].text == "{" and type_at(session, tokens, open)
  return outer and types.inside(outer, before.text == "=" and tokens[at - 2].text or commas + 1, reference.types())
end

local function option_keys(session, tokens, at)
  local open, keys = opening(tokens, at), {}
  local is_key = open and (open == at - 1 or tokens[at - 1].text:find "^[,;]$") and tokens[open].text == "{"
  local type = is_key and type_at(session, tokens, open)
  for _, field in ipairs(type and types.fields(type, reference.types()) or {}) do
    keys[field.name] = true
  end
  for i = open or at, at - 1 do
    if tokens[i].depth == tokens[at].depth and tokens[i + 1].text == "=" then
      keys[tokens[i].text] = nil
    end
  end
  return tree.keys(keys)
end

local function members(value, wants_methods)
  local class, names = reference.class_of(value), {}
  for _, member in ipairs(class and (wants_methods and class.methods or class.fields) or {}) do
    names[#names + 1] = member.key or member.name
  end
  if states.is_state(value) then
    return wants_methods and names or states.names(value)
  end
  local meta = debug.getmetatable(value)
  for _, holder in ipairs(class and {} or { type(value) == "table" and value or {}, meta and meta.__index }) do
    for key, member in pairs(type(holder) == "table" and holder or {}) do
      names[#names + 1] = (not wants_methods or type(member) == "function") and key or nil
    end
  end
  return names
end

local function matching(names, prefix)
  local found = {}
  for _, name in ipairs(names) do
    if type(name) == "string" and name:sub(1, #prefix) == prefix and (prefix ~= "" or not name:find "^_") then
      found[name] = name:find "^[%a_][%w_]*$" and true
    end
  end
  return tree.keys(found)
end

---The words that could stand at the end of some code, and the start of one that it ends in.
---@param session neap.Session
---@param code string
---@return string[] words
---@return string prefix
---@return string? ending what follows the word, once it is whole
function complete.words(session, code)
  -- One more letter makes the word a token, even where it is still empty.
  local tokens = lexer.tokens(code .. "_")
  local at = #tokens
  local token, before = tokens[at], tokens[at - 1] or NONE
  local prefix = token.text:sub(token.kind == "string" and 2 or 1, -2)
  if token.kind == "string" then
    local type = type_at(session, tokens, at)
    return matching(type and types.choices(type, reference.types()) or {}, prefix), prefix, token.text:sub(1, 1)
  elseif token.kind ~= "name" then
    return {}, ""
  elseif before.text == "." or before.text == ":" then
    local path = path_at(tokens, at - 2)
    return matching(path and members(session:look_up(path), before.text == ":") or {}, prefix), prefix
  end
  local keys = matching(option_keys(session, tokens, at), prefix)
  if #keys > 0 then
    return keys, prefix, " = "
  end
  local names = session.names()
  for name in pairs(tree.merge(_G, lexer.KEYWORDS)) do
    names[#names + 1] = name
  end
  return matching(names, prefix), prefix
end

---What the cursor is on, or else the function whose arguments it is among.
---@param session neap.Session
---@param code string
---@param cursor integer the bytes before it
---@return any
function complete.subject(session, code, cursor)
  local tokens = lexer.tokens(code:sub(1, cursor) .. code:match("^[%w_]*", cursor + 1) .. " _")
  local at = #tokens - 1
  local path = (tokens[at] or NONE).kind == "name" and path_at(tokens, at)
  local value = path and session:look_up(path)
  at = #tokens
  while not value and at do
    at = opening(tokens, at)
    path = at and path_at(tokens, at - 1)
    value = path and session:look_up(path)
  end
  return value or nil
end

return complete
