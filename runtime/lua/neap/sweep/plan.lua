-- The settings that a sweep tries: a grid of listed values, times random draws.

local errors = require "neap.errors"
local params = require "neap.params"
local random = require "neap.native.random"
local tree = require "neap.tree"

local plan = {}

local MAX_TRIALS = 100000

---@class neap.Distribution
---@field log boolean
---@field low number
---@field high number

---@param param neap.Param
---@param word any
---@return boolean
function plan.is_distribution(param, word)
  local is_numeric = param.type == "number" or param.type == "integer"
  return is_numeric and type(word) == "string" and (word:find "^log:" or word:find "^uniform:") ~= nil
end

---@param param neap.Param
---@param word string
---@return neap.Distribution?
---@return string? fault
local function read_distribution(param, word)
  local kind, low, high = word:match "^(%l+):([^:]+):([^:]+)$"
  low, high = low and tonumber(low), high and tonumber(high)
  if not (low and high and low < high and high - low < math.huge) or kind == "log" and low <= 0 then
    return nil, ("cannot be '%s': give uniform:LOW:HIGH, or log:LOW:HIGH above 0"):format(word)
  end
  return { log = kind == "log", low = low, high = high }, param:fault(low) or param:fault(high)
end

---A sample depends on its number and name alone, so asking for more keeps those before.
---@param param neap.Param
---@param from neap.Distribution
---@param name string
---@param sample integer
---@return number
local function draw(param, from, name, sample)
  local share, is_whole = random.hash(sample, "sweep", name) / 2 ^ 53, param.type == "integer"
  local low, high = from.low, from.high + (is_whole and 1 or 0)
  local value = from.log and low * (high / low) ^ share or low + (high - low) * share
  local digits = ("%%.%dg"):format(math.min(17, 4 + math.max(0, math.ceil(math.log10(math.abs(high) / (high - low))))))
  value = is_whole and math.floor(value) or tonumber(digits:format(value)) or value
  return math.min(math.max(value, from.low), from.high)
end

---Every combination of the lists, with the last name varying fastest.
---@param settings table[]
---@param lists table<string, any[]>
---@return table[]
function plan.cross(settings, lists)
  for _, name in ipairs(tree.keys(lists)) do
    local crossed = {}
    for _, setting in ipairs(settings) do
      for _, value in ipairs(lists[name]) do
        crossed[#crossed + 1] = tree.merge(setting, { [name] = value })
      end
    end
    settings = crossed
  end
  return settings
end

---@param settings table[]
---@param count integer
---@return table[]
local function some_of(settings, count)
  local order, chosen = {}, {}
  for i = 1, #settings do
    order[i] = { random.hash(i, "sweep"), i }
  end
  table.sort(order, function(a, b)
    return a[1] < b[1]
  end)
  for i = 1, math.min(count, #settings) do
    chosen[i] = settings[order[i][2]]
  end
  return chosen
end

---@param declared table<string, neap.Param>
---@param name string
---@param given any
---@return any[]? list without repeats
---@return string? fault
local function read_list(declared, name, given)
  if type(given) ~= "table" or #given == 0 then
    return nil, ("needs a list of values, or a distribution, but is %s"):format(errors.describe(given))
  end
  local list, seen = {}, {}
  for _, value in ipairs(given) do
    local fault = declared[name]:fault(value)
    if fault then
      return nil, fault
    end
    if not seen[params.format(value)] then
      list[#list + 1], seen[params.format(value)] = value, true
    end
  end
  return list
end

---@class neap.SweepPlan
---@field settings table[] the values of each, but for its seed and budget
---@field seeds table<string, any[]> empty, unless the seed varies
---@field budgets number[]? the rungs of successive halving
---@field varied string[] the names that differ between settings

---@param declared table<string, neap.Param>
---@param o neap.SweepOptions
---@param refuse fun(format: string, ...: any)
---@return neap.SweepPlan
function plan.make(declared, o, refuse)
  local lists, drawn, count, varied = {}, {}, 1, {}
  for _, name in ipairs(tree.keys(tree.merge(o.params, o.vary))) do
    local param, given = declared[name] or refuse("%s", params.unknown(declared, name)), o.vary[name]
    local fault
    if plan.is_distribution(param, given) then
      drawn[name], fault = read_distribution(param, given --[[@as string]])
    else
      lists[name], fault = read_list(declared, name, given == nil and { o.params[name] } or given)
    end
    if fault then
      refuse("'%s' %s", name, fault)
    end
    count = count * (lists[name] and #lists[name] or 1)
    varied[#varied + 1] = (drawn[name] or name ~= "seed" and #lists[name] > 1) and name or nil
  end
  local samples = next(drawn) and (o.samples or refuse "a distribution needs 'samples'") or 1
  if count * samples > MAX_TRIALS then
    refuse("that makes %g trials, but a sweep has at most %d", count * samples, MAX_TRIALS)
  end
  local self = { seeds = { seed = lists.seed }, budgets = o.halving and lists[o.halving], varied = varied }
  if
    o.halving and not (self.budgets and #self.budgets > 1 and type(self.budgets[1]) == "number" and o.halving ~= "seed")
  then
    refuse("'halving' must name a parameter with a list of budgets, as in steps=100,300,900")
  end
  lists.seed, lists[o.halving or "seed"] = nil, nil
  if self.budgets then
    table.sort(self.budgets)
  end
  local draws = {}
  for sample = 1, samples do
    draws[sample] = {}
    for name, from in pairs(drawn) do
      draws[sample][name] = draw(declared[name], from, name, sample)
    end
  end
  self.settings = plan.cross(draws, lists)
  self.settings = o.samples and not next(drawn) and some_of(self.settings, o.samples) or self.settings
  return self
end

return plan
