-- Sweeps: a script run over many settings, a process for each. All that a sweep knows is in its trials' folders, so
-- running it again does only what is missing.

local disk = require "neap.disk"
local errors = require "neap.errors"
local folder = require "neap.run.folder"
local host = require "neap.native.host"
local jobs = require "neap.jobs"
local json = require "neap.json"
local options = require "neap.options"
local page = require "neap.sweep.page"
local plans = require "neap.sweep.plan"
local progress = require "neap.progress"
local results = require "neap.sweep.results"
local script = require "neap.script"
local system = require "neap.native.system"
local text = require "neap.text"
local tree = require "neap.tree"
local trials = require "neap.sweep.trial"

local sweep = {}

---@class neap.SweepOptions
---@field out string the sweep's folder
---@field params table<string, any>? values for all trials
---@field vary table<string, any[]|string>? lists of values, or "log:LOW:HIGH" or "uniform:LOW:HIGH"
---@field samples integer? how many draws from the distributions; with none, how many of the grid's settings
---@field halving string? the parameter whose values are the budgets of successive halving
---@field minimize string? the result that ranks settings
---@field maximize string?
---@field jobs integer? trials at once; by default one for each core
---@field threads integer? of each trial; by default its share of the cores
---@field timeout number? seconds for a trial
---@field retry boolean? run failed trials again
---@field shard integer[]? only the Ith of N parts, as { I, N }
---@field slurm boolean? run the trials as a job array
---@field report boolean? false writes neither results.csv nor report.html

sweep.OPTIONS = {
  out = { "string", required = true },
  params = { "table", default = {} },
  vary = { "table", default = {} },
  samples = { "count" },
  halving = { "string" },
  minimize = { "string" },
  maximize = { "string" },
  jobs = { "count" },
  threads = { "count" },
  timeout = { "positive" },
  retry = { "boolean", default = false },
  shard = { "table" },
  slurm = { "boolean", default = false },
  report = { "boolean", default = true },
}

---@class neap.RunningSweep
---@field name string the script's, as typed
---@field script neap.Script
---@field fingerprint string
---@field o neap.SweepOptions

---@param o neap.SweepOptions
---@return string?
local function conflict(o)
  local shard = o.shard
  if shard and (options.mismatch(shard[1], "count") or options.mismatch(shard[2], "count") or shard[1] > shard[2]) then
    return "'shard' must be a part and their count, from 1"
  elseif o.minimize and o.maximize then
    return "give 'minimize' or 'maximize', not both"
  elseif o.halving and not (o.minimize or o.maximize) then
    return "'halving' needs a result to go by: add 'minimize' or 'maximize'"
  elseif shard and (o.halving or o.slurm) then
    return ("'shard' cannot go with '%s', which needs all the trials"):format(o.halving and "halving" or "slurm")
  end
end

---@param self neap.RunningSweep
---@param refuse fun(format: string, ...: any)
local function mark_folder(self, refuse)
  local out, source = self.o.out, assert(self.script.source)
  if (system.kind(out) or "folder") ~= "folder" then
    refuse("%s is a file, but 'out' names the sweep's folder", out)
  end
  system.make_folder(out)
  local names, stored = system.list(out), folder.read_json(out .. "/sweep.json")
  for _, name in ipairs(stored and {} or names) do
    if not disk.is_temporary(name) then
      refuse("%s is not empty, and holds no sweep; choose another 'out'", out)
    end
  end
  if stored then
    disk.check_version(out .. "/sweep.json", stored.format_version)
    if stored.script ~= source.name then
      refuse("%s holds a sweep of %s, not of %s", out, tostring(stored.script), source.name)
    elseif stored.fingerprint == self.fingerprint then
      return
    end
    progress.say("%s has changed, so its trials run again; the old ones stay in %s/trials", self.name, out)
  end
  local marker = { format_version = disk.FORMAT_VERSION, script = source.name, fingerprint = self.fingerprint }
  disk.write(out .. "/sweep.json", json.pretty(marker, "sweep"))
end

---@param self neap.RunningSweep
---@param missing neap.Trial[]
---@param total integer the trials of the round, so that the cores' shares do not depend on how many are left
local function run_here(self, missing, total)
  local o, list = self.o, {}
  local count = math.min(o.jobs or math.max(1, math.floor(host.threads() / (o.threads or 1))), total)
  local function check_unchanged()
    local now = script.find(self.name, errors.raise).text
    errors.check(now == self.script.source.text, "%s changed during the sweep; run it again", self.name)
  end
  for i, trial in ipairs(missing) do
    local threads = o.threads or math.max(1, math.floor(host.threads() / count))
    list[i] = trials.job(trial, self.name, threads, function()
      -- It may have read the new text.
      if not pcall(check_unchanged) then
        os.remove(trial.path .. "/result.json")
        check_unchanged()
      end
    end)
  end
  jobs.run(list, { label = "sweep", jobs = count, timeout = o.timeout })
end

---Each task is a sweep of one trial into the same folder.
---@param self neap.RunningSweep
---@param missing neap.Trial[]
local function run_on_slurm(self, missing)
  local o, commands = self.o, {}
  for i, trial in ipairs(missing) do
    commands[i] =
      { "sweep", self.name, "--out", o.out, "--shard=1/1", "--no-report", unpack(trials.words(trial.given)) }
    commands[i][#commands[i] + 1] = o.timeout and "--timeout=" .. text.exact(o.timeout)
  end
  jobs.slurm(commands, o.out .. "/slurm", { jobs = o.jobs, threads = o.threads })
end

---Runs those of the trials that have not ended, and are this shard's.
---@param self neap.RunningSweep
---@param round neap.Trial[]
---@return integer ran
local function run_round(self, round)
  local o, missing, seen = self.o, {}, {}
  for i, trial in ipairs(round) do
    if not seen[trial.name] and (not o.shard or (i - 1) % o.shard[2] + 1 == o.shard[1]) then
      if o.retry then
        trials.forgive(trial)
      end
      missing[#missing + 1], seen[trial.name] = not trials.load(trial) and trial or nil, true
    end
  end
  if not o.shard then
    -- Among shards, a temporary file may be another's.
    disk.remove_temporaries(o.out)
    disk.remove_temporaries(o.out .. "/trials")
  end
  if #missing > 0 and o.slurm then
    run_on_slurm(self, missing)
  elseif #missing > 0 then
    run_here(self, missing, math.ceil(#round / (o.shard and o.shard[2] or 1)))
  end
  for _, trial in ipairs(round) do
    if not trials.load(trial) and o.slurm then
      trial.failure = ("its Slurm task ended before it did; see %s/slurm"):format(o.out)
    end
  end
  return #missing
end

---Runs the plan, rung by rung. Of the settings at one budget, the share that goes on is that budget over the next.
---@param self neap.RunningSweep
---@param plan neap.SweepPlan
---@return neap.Group[] groups
---@return neap.Trial[] all
---@return integer ran
local function run_plan(self, plan)
  local o, settings, groups, all, ran = self.o, plan.settings, {}, {}, 0
  for rung, budget in ipairs(plan.budgets or { false }) do
    local round, current = {}, {}
    for i, setting in ipairs(settings) do
      current[i] = { setting = setting, rung = rung, trials = {} }
      for j, given in
        ipairs(plans.cross({ tree.merge(setting, budget and { [o.halving] = budget } or nil) }, plan.seeds))
      do
        local trial = trials.new(o.out, self.script, self.fingerprint, given)
        current[i].trials[j], round[#round + 1], all[#all + 1] = trial, trial, trial
      end
      groups[#groups + 1] = current[i]
    end
    ran = ran + run_round(self, round)
    local next_budget = plan.budgets and plan.budgets[rung + 1]
    local kept = next_budget and math.max(1, math.ceil(#settings * budget / next_budget)) or 0
    settings = {}
    for place, group in ipairs(results.rank(current, (results.goal(round, o)))) do
      settings[#settings + 1] = place <= kept and group.score and group.setting or nil
    end
  end
  return groups, all, ran
end

---@class neap.SweepOutcome
---@field rows table<string, any>[] those of results.csv
---@field best table<string, any>? the best setting's values
---@field summary string
---@field is_written boolean? whether results.csv and the report are
---@field fault string? why it cannot count as a success

---@param self neap.RunningSweep
---@param plan neap.SweepPlan
---@return neap.SweepOutcome
local function conduct(self, plan)
  local o, ended, failed = self.o, {}, 0
  local groups, all, ran = run_plan(self, plan)
  for _, trial in ipairs(all) do
    ended[#ended + 1], failed = (trial.results or trial.failure) and trial or nil, failed + (trial.failure and 1 or 0)
  end
  local goal, fault = results.goal(ended, o)
  local found = { ranked = results.rank(groups, goal), varied = plan.varied, goal = goal }
  found.columns, found.rows = results.table(ended, self.script.params)
  local summary = ("%s: %d ok, %d failed; %d run now"):format(text.count(#all, "trial"), #ended - failed, failed, ran)
  if #ended < #all then
    return { rows = found.rows, summary = summary .. ("; %d left to other shards"):format(#all - #ended) }
  elseif o.report then
    disk.write(o.out .. "/results.csv", results.csv(found.columns, found.rows))
    disk.write(o.out .. "/report.html", page.draw(assert(self.script.source), found))
  end
  local best = goal and found.ranked[1].score and found.ranked[1]
  if best and goal then
    summary = ("%s\nbest: %s, with %s = %s"):format(
      summary,
      text.printable(page.label(best, plan.varied)),
      goal.name,
      text.rounded(best.score)
    )
  end
  fault = failed == #all and "every trial failed; the first: " .. all[1].failure or fault
  return {
    rows = found.rows,
    best = best and best.trials[1].given or nil,
    summary = summary,
    fault = fault,
    is_written = o.report,
  }
end

---As `neap.sweep`, given checked options and a way to refuse a wrong call.
---@param name string
---@param definition any what the script returned
---@param o neap.SweepOptions
---@param refuse fun(format: string, ...: any)
---@return neap.SweepOutcome
function sweep.perform(name, definition, o, refuse)
  if conflict(o) or not script.kind(definition) then
    refuse("%s", conflict(o) or name .. " returns neither a scene nor an experiment, so it has no parameters to sweep")
  end
  local plan = plans.make(definition.params, o, refuse)
  local self = { name = name, script = definition, fingerprint = trials.fingerprint(definition.source.text), o = o }
  mark_folder(self, refuse)
  system.make_folder(o.out .. "/trials")
  local lock = not o.shard and (system.lock(o.out .. "/trials") or refuse("%s is in use by another sweep", o.out))
  local ok, outcome = pcall(conduct, self, plan)
  if lock then
    lock:release()
  end
  return ok and outcome or error(outcome, 0)
end

---Runs a scene or an experiment over many settings, each in a process of its own, and writes results.csv and
---report.html. A trial that fails is a failed row. Calling it again does only what is missing.
---@param name string a script's file, or a bundled one's name
---@param given neap.SweepOptions
---@return table<string, any>[] rows those of results.csv
---@return table<string, any>? best the values of the best setting
function sweep.run(name, given)
  local o = options.read("neap.sweep", given, sweep.OPTIONS)
  local function refuse(format, ...)
    errors.raise("neap.sweep: " .. format, ...)
  end
  local outcome =
    sweep.perform(name, script.load(options.expect("neap.sweep", "the script", name, "string")), o, refuse)
  errors.check(not outcome.fault, "neap.sweep: %s", outcome.fault)
  return outcome.rows, outcome.best
end

return sweep
