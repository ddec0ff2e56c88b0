-- Checked arguments and tables of options.
--
--   local SPEC = { lr = { "positive", default = 1e-3 }, mode = { choices = { "a", "b" } }, size = { "table" } }
--   local o = options.read("neap.optim.adam", given, SPEC)

local errors = require "neap.errors"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local options = {}

---@alias neap.Kind neap.NumberKind|"any"|"boolean"|"string"|"table"|"function"|"tensor"|"run"
---@alias neap.NumberKind "number"|"positive"|"nonnegative"|"fraction"|"integer"|"count"

---@class neap.Rule
---@field [1] neap.Kind? what the value must be; anything, if absent
---@field choices string[]? the only values allowed
---@field default any what an absent value becomes
---@field required boolean? whether an absent value is an error

local function is_finite(value)
  return type(value) == "number" and math.abs(value) < math.huge
end

local function is_integer(value)
  return is_finite(value) and value % 1 == 0 and math.abs(value) <= 2 ^ 53
end

---@type table<string, [string, fun(value: any): boolean]>
local KINDS = {
  tensor = { "a tensor", tensor.is_tensor },
  run = {
    "a run",
    function(value)
      return (debug.getmetatable(value) or {}).__name == "run"
    end,
  },
  number = { "a finite number", is_finite },
  integer = { "a whole number", is_integer },
  positive = {
    "a number above 0",
    function(value)
      return is_finite(value) and value > 0
    end,
  },
  nonnegative = {
    "a number of at least 0",
    function(value)
      return is_finite(value) and value >= 0
    end,
  },
  fraction = {
    "a number from 0 up to, but not including, 1",
    function(value)
      return is_finite(value) and value >= 0 and value < 1
    end,
  },
  count = {
    "a whole number of at least 1",
    function(value)
      return is_integer(value) and value >= 1
    end,
  },
}

---What a value should have been, or nil if it is of this kind.
---@param value any
---@param kind neap.Kind
---@return string?
function options.mismatch(value, kind)
  local known = KINDS[kind]
  if known then
    return not known[2](value) and known[1] or nil
  end
  return kind ~= "any" and type(value) ~= kind and "a " .. kind or nil
end

---Returns the value, or raises "WHO: WHAT must be ..., but is ...".
---@generic T
---@param who string
---@param what string
---@param value T
---@param kind neap.Kind
---@return T
function options.expect(who, what, value, kind)
  local expected = options.mismatch(value, kind)
  if expected then
    errors.raise("%s: %s must be %s, but is %s", who, what, expected, errors.describe(value))
  end
  return value
end

---Raises unless a method was called on an object with this metatable.
---@param who string
---@param self any
---@param meta table
---@return string who
function options.expect_self(who, self, meta)
  errors.check(getmetatable(self) == meta, "%s: call it with a colon", who)
  return who
end

---What a method `with` makes its copy from: the options that an object was given, with some changed.
---@param who string
---@param self { options: table }
---@param meta table
---@param changes any
---@return table
function options.changed(who, self, meta, changes)
  options.expect_self(who, self, meta)
  return tree.merge(self.options, options.expect(who, "the changes", changes, "table"))
end

---Returns a list with no names or gaps, whose entries are all of one kind, or raises.
---@param who string
---@param what string
---@param list any
---@param kind neap.Kind
---@return any[]
function options.expect_list(who, what, list, kind)
  for i, key in ipairs(tree.keys(options.expect(who, what, list, "table"))) do
    errors.check(key == i, "%s: %s must be a list, but has named entries or gaps", who, what)
    options.expect(who, ("entry %d of %s"):format(i, what), list[i], kind)
  end
  return list
end

---Returns the value, or raises unless it is one of the choices.
---@generic T
---@param who string
---@param what string
---@param value T
---@param choices string[]
---@return T
function options.choose(who, what, value, choices)
  for _, choice in ipairs(choices) do
    if value == choice then
      return value
    end
  end
  errors.raise("%s: %s cannot be %s %s", who, what, errors.describe(value), errors.suggestion(value, choices))
  return value
end

---A checked copy of a table of options, with the defaults filled in.
---@param who string
---@param given table?
---@param spec table<string, neap.Rule>
---@return table
function options.read(who, given, spec)
  given = options.expect(who, "the options", given == nil and {} or given, "table") --[[@as table]]
  local names = tree.keys(spec)
  for _, name in ipairs(tree.keys(given)) do
    if not spec[name] then
      errors.raise("%s: unknown option '%s' %s", who, tostring(name), errors.suggestion(name, names))
    end
  end
  local result = {}
  for _, name in ipairs(names) do
    local rule, value, what = spec[name], given[name], ("'%s'"):format(name)
    if value == nil then
      errors.check(not rule.required, "%s: the option %s is missing", who, what)
      value = rule.default
    elseif rule.choices then
      options.choose(who, what, value, rule.choices)
    else
      options.expect(who, what, value, rule[1] or "any")
    end
    result[name] = value
  end
  return result
end

return options
