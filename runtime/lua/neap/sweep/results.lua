-- What a sweep found: its table, and its settings in order of merit.

local csv = require "neap.csv"
local errors = require "neap.errors"
local params = require "neap.params"
local tree = require "neap.tree"

local results = {}

-- Every scene's results have these, which say nothing of its merit.
local CLOCKS = { frame = true, time = true }

---A setting's trials, one for each seed.
---@class neap.Group
---@field setting table<string, any>
---@field trials neap.Trial[]
---@field rung integer
---@field score number? the mean of the goal, if every trial has it

---@class neap.Goal
---@field name string
---@field sign 1|-1 1 if less is better

---@param trials neap.Trial[]
---@return string[] names
---@return string[] numeric
local function result_names(trials)
  local kinds, numeric = {}, {}
  for _, trial in ipairs(trials) do
    for name, value in pairs(trial.results or {}) do
      kinds[name] = kinds[name] == "number" and "number" or type(value)
    end
  end
  for _, name in ipairs(tree.keys(kinds)) do
    numeric[#numeric + 1] = kinds[name] == "number" and name or nil
  end
  return tree.keys(kinds), numeric
end

---The names of the results that are numbers, and can tell one trial from another.
---@param trials neap.Trial[]
---@return string[]
function results.measures(trials)
  local names = {}
  for _, name in ipairs((select(2, result_names(trials)))) do
    names[#names + 1] = not CLOCKS[name] and name or nil
  end
  return names
end

---What to rank by: as asked, or else a result called `error` or `loss`, or else the first number.
---@param trials neap.Trial[]
---@param o neap.SweepOptions
---@return neap.Goal?
---@return string? fault
function results.goal(trials, o)
  local asked, known = o.minimize or o.maximize, {}
  local _, numeric = result_names(trials)
  for _, name in ipairs(numeric) do
    known[name] = name
  end
  if asked and not known[asked] then
    return nil, ("no trial has a number '%s' among its results %s"):format(asked, errors.suggestion(asked, numeric))
  end
  local name = asked or known.error or known.loss or results.measures(trials)[1]
  return name and { name = name, sign = o.maximize and -1 or 1 }
end

---The groups from best to worst. A later rung beats an earlier, and those without a score come last.
---@param groups neap.Group[]
---@param goal neap.Goal?
---@return neap.Group[]
function results.rank(groups, goal)
  local ranked, places = {}, {}
  for i, group in ipairs(groups) do
    local sum = goal and 0
    for _, trial in ipairs(group.trials) do
      local value = goal and (trial.results or {})[goal.name]
      sum = sum and type(value) == "number" and sum + value or nil
    end
    ranked[i], places[group], group.score = group, i, sum and sum / #group.trials
  end
  table.sort(ranked, function(a, b)
    if (a.score == nil) ~= (b.score == nil) then
      return a.score ~= nil
    elseif a.rung ~= b.rung then
      return a.rung > b.rung
    elseif goal and a.score ~= b.score then
      return goal.sign * a.score < goal.sign * b.score
    end
    return places[a] < places[b]
  end)
  return ranked
end

---A row for each trial. A parameter or result whose name is taken gets "param." or "result." before it.
---@param trials neap.Trial[]
---@param declared table<string, neap.Param>
---@return string[] columns
---@return table<string, any>[] rows
function results.table(trials, declared)
  local columns, rows, taken = {}, {}, { status = true, failure = true, folder = true }
  for i, trial in ipairs(trials) do
    rows[i] = { status = trial.results and "ok" or "failed", failure = trial.failure, folder = trial.name }
  end
  local function add(names, prefix, entry)
    for _, name in ipairs(names) do
      local column = taken[name] and prefix .. name or name
      columns[#columns + 1], taken[column] = column, true
      for i, trial in ipairs(trials) do
        local value = (trial[entry] or {})[name]
        rows[i][column] = type(value) == "table" and params.format(value) or value
      end
    end
  end
  add(tree.keys(declared), "param.", "p")
  columns[#columns + 1] = "status"
  add(result_names(trials), "result.", "results")
  columns[#columns + 1], columns[#columns + 2] = "failure", "folder"
  return columns, rows
end

---@param columns string[]
---@param rows table<string, any>[]
---@return string
function results.csv(columns, rows)
  local lines = { csv.line(columns) }
  for i, row in ipairs(rows) do
    lines[i + 1] = csv.line(columns, row)
  end
  return table.concat(lines)
end

return results
