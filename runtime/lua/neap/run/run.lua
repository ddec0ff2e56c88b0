-- The `run` that an experiment is given.

local disk = require "neap.disk"
local errors = require "neap.errors"
local folder = require "neap.run.folder"
local host = require "neap.native.host"
local json = require "neap.json"
local loop = require "neap.run.loop"
local metrics = require "neap.run.metrics"
local options = require "neap.options"
local params = require "neap.params"
local progress = require "neap.progress"
local report = require "neap.report.report"
local seeding = require "neap.seeding"
local system = require "neap.native.system"
local tree = require "neap.tree"

local run = {}

---What an experiment is given: its folder, its log and its report.
---@class neap.Run
---@field report neap.Report
---@field package _folder string
---@field package _script neap.Script
---@field package _p table<string, any>
---@field package _requested table<string, any>
---@field package _chosen table<string, any>
---@field package _metrics neap.Metrics
---@field package _loops neap.Loop[]
---@field package _remembering boolean?
local Run = { __name = "run" }
Run.__index = Run

---Starts a run in a folder that has been claimed.
---@param path string
---@param script neap.Script
---@param p table<string, any>
---@return neap.Run
function run.new(path, script, p)
  local self = { _folder = path, _script = script, _p = p, _requested = tree.merge(p), _chosen = {}, _loops = {} }
  self._metrics, self.report = metrics.new(path .. "/metrics.csv"), report.new(path)
  if not system.kind(path .. "/params.json") then
    folder.write_params(path, script, p, {})
  end
  return setmetatable(self, Run)
end

local function check_repeatable(self, method)
  options.expect_self("run:" .. method, self, Run)
  errors.check(not self._remembering, "run:%s cannot be used inside run:remember, which a resumed run skips", method)
end

---The path of a file in the run's folder. Folders on the way to it are made.
---@param name string
---@return string
function Run:path(name)
  options.expect_self("run:path", self, Run)
  local path = self._folder .. "/" .. options.expect("run:path", "the name", name, "string")
  system.make_folder(disk.folder_of(path))
  return path
end

---Adds a row to metrics.csv, and to the report's curves.
---@param row table<string, number|string|boolean|neap.Tensor>
function Run:log(row)
  check_repeatable(self, "log")
  self._metrics:log("run:log", row)
end

local function leave_loop(self)
  if #self._loops > 0 then
    self._loops[#self._loops]:leave()
  end
end

local function check_count(who, count)
  if options.mismatch(count, "integer") or count < 0 then
    errors.raise("%s: the count must be a whole number of at least 0, but is %s", who, errors.describe(count))
  end
end

---Like `run:steps`, with the settings that only the library needs.
---@param self neap.Run
---@param setting { count: integer, objects: any, name: string?, before_saving: function? }
---@return fun(): integer?
function run.loop(self, setting)
  leave_loop(self)
  local stem, label = self:path("checkpoints/" .. #self._loops + 1), setting.name or self._script.source.name
  local entered = loop.enter(tree.merge(setting, { stem = stem, label = label, metrics = self._metrics }))
  self._loops[#self._loops + 1] = entered
  return function()
    return entered:next()
  end
end

---Has the open loop, which logs a row a step, do this step again or for the first time.
---@param self neap.Run
---@param step integer
function run.redo(self, step)
  self._loops[#self._loops]:move(step)
  self._metrics:rewind_loop(step - 1)
end

---Counts from 1, showing progress and saving the objects every few seconds. In a resumed run it restores them, and
---counts only the steps that are left.
---@param count integer
---@param objects table? everything that the steps change: tensors, layers, optimizers, states, and plain tables
---@param given { name: string? }? the name labels the progress and the curves
---@return fun(): integer?
function Run:steps(count, objects, given)
  check_repeatable(self, "steps")
  check_count("run:steps", count)
  options.expect("run:steps", "the objects", objects or {}, "table")
  local name = options.read("run:steps", given, { name = { "string" } }).name
  return run.loop(self, { count = count, objects = objects or {}, name = name })
end

---Counts from 1 and shows progress, for a loop that needs no checkpoint.
---@param count integer
---@param label string?
---@return fun(): integer?
function Run:progress(count, label)
  options.expect_self("run:progress", self, Run)
  check_count("run:progress", count)
  return progress.range(count, options.expect("run:progress", "the label", label or self._script.source.name, "string"))
end

---What `compute` returns, or in a resumed run what it returned the first time. The value must be one that JSON holds.
---@generic T
---@param name string
---@param compute fun(): T
---@return T
function Run:remember(name, compute)
  check_repeatable(self, "remember")
  options.expect("run:remember", "the name", name, "string")
  errors.check(not name:find "%z", "run:remember: the name holds a zero byte")
  options.expect("run:remember", "the second argument", compute, "function")
  local path, key = self:path "checkpoints/remembered.json", seeding.key()
  local stored = folder.read_json(path) or {}
  if not stored[name] then
    self._remembering = true
    stored[name] = { (errors.call(compute)) }
    self._remembering = nil
    disk.write(path, json.pretty(stored, "run:remember"))
    stored = assert(folder.read_json(path))
  end
  seeding.restart(key, 1)
  return stored[name][1]
end

---Records in params.json, and in `p`, a value that the script chose for a parameter. A resumed run starts with the
---value that this one started with.
---@param name string
---@param value any
function Run:set_param(name, value)
  options.expect_self("run:set_param", self, Run)
  local param = self._script.params[name]
    or errors.raise("run:set_param: %s", params.unknown(self._script.params, name))
  local fault = param:fault(value)
  errors.check(not fault, "run:set_param: '%s' %s", name, fault)
  self._p[name], self._chosen[name] = value, value
  if value == self._requested[name] then
    self._chosen[name] = nil
  end
  folder.write_params(self._folder, self._script, self._requested, self._chosen)
end

---Keeps what a run that failed or was interrupted has logged.
---@param self neap.Run
function run.stop(self)
  leave_loop(self)
  if not self._metrics:is_empty() then
    self._metrics:flush()
  end
end

---Writes the folder's last files. result.json comes last, so a folder that has it is finished.
---@param self neap.Run
---@param result any what the script returned
function run.finish(self, result)
  leave_loop(self)
  result = result == nil and {} or result
  local is_named = type(result) == "table" and #result == 0
  errors.check(is_named, "neap.experiment: 'run' must return a table of named results, not %s", errors.describe(result))
  local encoded = json.pretty(result, "result")
  self._metrics:flush()
  system.sync(self:path "metrics.csv")
  local values = tree.merge(self._requested, self._chosen)
  local about = { script = self._script, p = values, result = json.decode(encoded), metrics = self._metrics }
  disk.write(self:path "report.html", report.page(self.report, about))
  local was_deferred = host.defer_interrupts(true)
  disk.write(self:path "result.json", encoded)
  folder.remove_checkpoints(self._folder)
  host.defer_interrupts(was_deferred)
end

---The rows that a run logs.
---@param self neap.Run
---@return neap.Metrics
function run.metrics(self)
  return self._metrics
end

return run
