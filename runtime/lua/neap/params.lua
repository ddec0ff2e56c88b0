-- A script's parameters: declaring them, reading them from text, and checking them.

local errors = require "neap.errors"
local options = require "neap.options"
local tensor = require "neap.native.tensor"
local text = require "neap.text"
local tree = require "neap.tree"

local params = {}

---@class neap.Param
---@field default any nil for an optional parameter
---@field type "integer"|"number"|"boolean"|"string"|"path"|"vector"
---@field choices any[]?
---@field help string?
---@field min number?
---@field max number?
---@field length integer?
local Param = { __name = "parameter" }
Param.__index = Param

-- params.json keeps these for itself.
local RESERVED = { format_version = true, run = true, version = true }
local BOOLEANS = { ["true"] = true, yes = true, on = true, ["1"] = true }
BOOLEANS["false"], BOOLEANS.no, BOOLEANS.off, BOOLEANS["0"] = false, false, false, false

---The most values that a list or range may have.
local MAX_VALUES = 100000

local function is_number(value)
  return type(value) == "number" and value == value
end

local function is_vector(value)
  local keys = type(value) == "table" and tree.keys(value) or {}
  for i, key in ipairs(keys) do
    if key ~= i or options.mismatch(value[key], "number") then
      return false
    end
  end
  return #keys > 0
end

local function parse_number(word)
  return not word:find "[xXbB]" and tonumber(word) or nil
end

-- For each type: what it is called, whether a value is of it, and the value that a word stands for.
local TYPES = {
  number = { title = "a number", accepts = is_number, parse = parse_number },
  integer = {
    title = "a whole number",
    accepts = function(value)
      return not options.mismatch(value, "integer")
    end,
    parse = parse_number,
  },
  boolean = {
    title = "true or false",
    accepts = function(value)
      return type(value) == "boolean"
    end,
    parse = function(word)
      return BOOLEANS[word:lower()]
    end,
  },
  string = {
    title = "a string",
    accepts = function(value)
      return type(value) == "string"
    end,
    parse = tostring,
  },
  path = {
    title = "a path",
    accepts = function(value)
      return type(value) == "string" and value ~= ""
    end,
    parse = function(word)
      return word:find "^~/" and (os.getenv "HOME" or "~") .. word:sub(2) or word
    end,
  },
  vector = {
    title = "a vector such as 64x48",
    accepts = is_vector,
    parse = function(word)
      local vector = {}
      for part in (word .. "x"):gmatch "(.-)[xX]" do
        vector[#vector + 1] = parse_number(part) or false
      end
      return is_vector(vector) and vector or nil
    end,
  },
}

---A value as the command line gives it.
---@param value any
---@return string
function params.format(value)
  if type(value) == "table" then
    local parts = {}
    for i, part in ipairs(value) do
      parts[i] = params.format(part)
    end
    return table.concat(parts, "x")
  end
  return type(value) == "number" and text.exact(value) or tostring(value)
end

---A value as JSON can hold it: an infinity becomes text, which `Param:parse` reads.
---@param value any
---@return any
function params.storable(value)
  return type(value) == "number" and math.abs(value) == math.huge and params.format(value) or value
end

---The inverse, for a value of this parameter or a list of them.
---@param stored any
---@return any
function Param:restored(stored)
  if type(stored) == "table" and self.type == "number" then
    local values = {}
    for i, value in ipairs(stored) do
      values[i] = self:restored(value)
    end
    return values
  end
  return type(stored) == "string" and self.type == "number" and self:parse(stored) or stored
end

---@return string[]
function Param:choice_words()
  local words = {}
  for i, choice in ipairs(self.choices or {}) do
    words[i] = params.format(choice)
  end
  return words
end

---What is wrong with a value, as the rest of a sentence that starts with the parameter's name.
---@param value any
---@return string?
function Param:fault(value)
  if not TYPES[self.type].accepts(value) then
    return ("must be %s, but is %s"):format(TYPES[self.type].title, errors.describe(value))
  end
  local word, words = params.format(value), self:choice_words()
  local allowed = not self.choices
  for _, choice in ipairs(words) do
    allowed = allowed or choice == word
  end
  if not allowed then
    return ("cannot be '%s' %s"):format(word, errors.suggestion(word, words))
  end
  if self.length and #value ~= self.length then
    return ("must have %s, but is %s"):format(text.count(self.length, "number"), word)
  end
  for _, number in ipairs(type(value) == "table" and value or { value }) do
    if self.min and number < self.min then
      return ("must be at least %s, but is %s"):format(text.exact(self.min), word)
    elseif self.max and number > self.max then
      return ("must be at most %s, but is %s"):format(text.exact(self.max), word)
    end
  end
end

---The value that a word stands for.
---@param word string
---@return any value
---@return string? fault
function Param:parse(word)
  local value = TYPES[self.type].parse((word:gsub("\\,", ",")))
  if value == nil then
    return nil, ("must be %s, but is %s"):format(TYPES[self.type].title, errors.describe(word))
  end
  return value, self:fault(value)
end

---The words of a list `a,b,c`, in which a number's `1..5` is a range and `\,` is a comma.
local function expand(word, is_numeric)
  local words = {}
  for part in (word:gsub("\\,", "\0") .. ","):gmatch "(.-)," do
    local first, last = part:match "^(%-?%d+)%.%.(%-?%d+)$"
    first, last = tonumber(first), tonumber(last)
    if not (is_numeric and first and last) then
      words[#words + 1] = part:gsub("%z", "\\,")
    elseif first > last then
      return nil, ("has the empty range %s"):format(part)
    elseif #words + last - first >= MAX_VALUES then
      return nil, ("has more than %d values"):format(MAX_VALUES)
    else
      for offset = 0, last - first do
        words[#words + 1] = text.exact(first + offset)
      end
    end
  end
  return words
end

---The values that a list or range stands for.
---@param word string
---@return any[]? values
---@return string? fault
function Param:parse_list(word)
  local values, fault = expand(word, self.type == "number" or self.type == "integer")
  for i = 1, values and #values or 0 do
    ---@cast values any[]
    values[i], fault = self:parse(values[i])
    if fault then
      return nil, fault
    end
  end
  return values, fault
end

local DECLARATION = {
  type = { choices = tree.keys(TYPES) },
  choices = { "table" },
  help = { "string" },
  min = { "number" },
  max = { "number" },
  length = { "count" },
}

local function declare(who, declaration)
  local named = tree.merge(options.expect(who, "the declaration", declaration, "table"))
  named[1] = nil
  local given, example = options.read(who, named, DECLARATION), declaration[1]
  if example == nil and given.choices then
    example = given.choices[1]
  end
  local kind = given.type or (type(example) == "table" and "vector" or type(example))
  errors.check(kind ~= "nil", "%s: needs a default or a type", who)
  errors.check(TYPES[kind], "%s: the default cannot be %s", who, errors.describe(example))
  local is_numeric = kind == "number" or kind == "integer" or kind == "vector"
  errors.check(is_numeric or not (given.min or given.max), "%s: a %s has no 'min' or 'max'", who, kind)
  errors.check(kind == "vector" or not given.length, "%s: a %s has no 'length'", who, kind)
  local param = setmetatable({ default = declaration[1], type = kind, help = given.help }, Param)
  param.choices, param.min, param.max, param.length = given.choices, given.min, given.max, given.length
  local fault = param.default ~= nil and param:fault(param.default)
  errors.check(not fault, "%s: the default %s", who, fault)
  return param
end

---@class neap.Declaration
---@field [1] any the default
---@field type string?
---@field choices any[]?
---@field min number?
---@field max number?
---@field length integer? of a vector
---@field help string?

---Declares a parameter: `neap.param { default, help = ... }`.
---The default gives the type, unless one is named. With no default, the parameter is optional.
---@param declaration neap.Declaration
---@return neap.Param
function params.param(declaration)
  return declare("neap.param", declaration)
end

---A script's parameters by name. Those in `standard` are always there, and a script can only change their defaults.
---@param who string
---@param given table<string, any> defaults and declarations
---@param standard table<string, neap.Param>
---@return table<string, neap.Param>
function params.declare_all(who, given, standard)
  local declared = tree.merge(standard)
  for _, name in ipairs(tree.keys(given)) do
    local is_name = type(name) == "string" and name:find "^[%a_][%w_]*$"
    errors.check(is_name and not RESERVED[name], "%s: a parameter cannot be called '%s'", who, tostring(name))
    local context, param, fixed = ("%s: the parameter '%s'"):format(who, name), given[name], standard[name]
    param = getmetatable(param) == Param and param or declare(context, { param })
    if fixed then
      local limits = { min = param.min or fixed.min, max = param.max or fixed.max, choices = param.choices }
      local help, default = param.help or fixed.help, param.default or fixed.default
      param = declare(context, tree.merge(limits, { default, type = fixed.type, help = help }))
    end
    declared[name] = param
  end
  return declared
end

---@param declared table<string, neap.Param>
---@param name any
---@return string
function params.unknown(declared, name)
  return ("unknown parameter '%s' %s"):format(tostring(name), errors.suggestion(name, tree.keys(declared)))
end

---The table that a script gets as `p`. Reading a name that was not declared is an error.
---@param who string
---@param declared table<string, neap.Param>
---@param overrides table<string, any>? a number or vector may be a tensor, for a gradient to reach it
---@return table<string, any>
function params.resolve(who, declared, overrides)
  overrides = options.expect(who, "the parameters", overrides or {}, "table")
  local p = {}
  for name, param in pairs(declared) do
    p[name] = type(param.default) == "table" and tree.merge(param.default) or param.default
  end
  for _, name in ipairs(tree.keys(overrides)) do
    local param, value = declared[name], overrides[name]
    if not param then
      errors.raise("%s: %s", who, params.unknown(declared, name))
    end
    local is_variable = tensor.is_tensor(value) and (param.type == "number" or param.type == "vector")
    local fault = not is_variable and param:fault(value)
    errors.check(not fault, "%s: '%s' %s", who, name, fault)
    p[name] = value
  end
  return setmetatable(p, {
    __index = function(_, name)
      if not declared[name] then
        errors.raise("%s", params.unknown(declared, name))
      end
    end,
  })
end

return params
