-- A trial: one run of a sweep. It lives in trials/ID, where ID is a hash of the script's text and of every parameter,
-- so any sweep into that folder that needs it finds it. Beside it lie ID.log and, if it failed, ID.json.

local disk = require "neap.disk"
local folder = require "neap.run.folder"
local json = require "neap.json"
local params = require "neap.params"
local random = require "neap.native.random"
local system = require "neap.native.system"
local tree = require "neap.tree"

local trial = {}

---@class neap.Trial
---@field given table<string, any> the values that the sweep sets
---@field p table<string, any> all of them
---@field name string its folder, from the sweep's
---@field path string
---@field results table<string, any>? flat, once it has succeeded
---@field failure string?

---@param values table<string, any>
---@return string[]
function trial.words(values)
  local words = {}
  for i, name in ipairs(tree.keys(values)) do
    words[i] = name .. "=" .. params.format(values[name]):gsub(",", "\\,")
  end
  return words
end

---@param words string
---@return string
function trial.fingerprint(words)
  return ("%014x"):format(random.hash(0, (words:gsub("%z", " "))))
end

---@param out string
---@param script neap.Script
---@param fingerprint string of its text
---@param given table<string, any>
---@return neap.Trial
function trial.new(out, script, fingerprint, given)
  local p = tree.merge(params.resolve("neap.sweep", script.params, given))
  local name = "trials/" .. trial.fingerprint(fingerprint .. json.encode(trial.words(p)))
  return { given = given, p = p, name = name, path = out .. "/" .. name }
end

---Nested results get names such as "error.mean". A list stays whole, as JSON.
local function flatten(flat, group, prefix)
  for key, value in pairs(group) do
    if type(value) == "table" and #value == 0 then
      flatten(flat, value, prefix .. key .. ".")
    else
      flat[prefix .. key] = type(value) == "table" and json.encode(value) or value
    end
  end
  return flat
end

---Reads how it ended, if it has.
---@param self neap.Trial
---@return boolean has_ended
function trial.load(self)
  local result = folder.read_json(self.path .. "/result.json")
  local record = not result and folder.read_json(self.path .. ".json")
  if record then
    disk.check_version(self.path .. ".json", record.format_version)
  end
  self.results, self.failure = result and flatten({}, result, ""), record and tostring(record.failure) or nil
  return (result or record) and true or false
end

---Forgets that it failed.
---@param self neap.Trial
function trial.forgive(self)
  os.remove(self.path .. ".json")
end

---@param self neap.Trial
---@param script string as typed
---@param threads integer
---@param before_end fun() raises if what it made cannot be trusted
---@return neap.Job
function trial.job(self, script, threads, before_end)
  local words = { script, "--resume", "--out", self.path, unpack(trial.words(self.given)) }
  -- One that has begun keeps its threads, and so its bits.
  if not system.kind(self.path .. "/params.json") then
    table.insert(words, "--threads=" .. threads)
  end
  local function ended(problem)
    before_end()
    if not system.kind(self.path .. "/result.json") then
      local record = { format_version = disk.FORMAT_VERSION, failure = problem or "it ended without a result" }
      disk.write(self.path .. ".json", json.pretty(record, "failure"))
    end
  end
  return { words = words, log = self.path .. ".log", ended = ended }
end

return trial
