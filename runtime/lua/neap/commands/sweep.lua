-- `neap sweep`

local arguments = require "neap.arguments"
local errors = require "neap.errors"
local failure = require "neap.failure"
local farm = require "neap.commands.farm"
local options = require "neap.options"
local plan = require "neap.sweep.plan"
local progress = require "neap.progress"
local script = require "neap.script"
local sweep = require "neap.sweep"

---The library names its options in quotes, and the command line with dashes.
local function refuse(format, ...)
  local message = format:format(...)
  local is_about_a_parameter = format:find "^'%%s'" or message:find "^unknown parameter"
  failure.refuse("%s", is_about_a_parameter and message or message:gsub("'(%l+)'", function(name)
    return sweep.OPTIONS[name] and "--" .. name
  end))
end

---@param call neap.Call
---@param declared table<string, neap.Param>
---@return table<string, any[]|string>
local function read_values(call, declared)
  local lists, drawn = {}, {}
  for name, word in pairs(call.settings) do
    local is_drawn = declared[name] and plan.is_distribution(declared[name], word)
    drawn[name], lists[name] = is_drawn and word or nil, not is_drawn and word or nil
  end
  for name, values in
    pairs(arguments.values({ settings = lists, flags = {}, operands = {}, words = {} }, declared, "parse_list"))
  do
    drawn[name] = values
  end
  return drawn
end

---@param call neap.Call
local function main(call)
  local name, flags = call.operands[1], call.flags
  local definition = script.evaluate(script.find(name, failure.refuse))
  local given = { report = not flags["no-report"], shard = farm.shard(call) }
  for option in pairs(sweep.OPTIONS) do
    given[option] = given[option] == nil and flags[option] or given[option]
  end
  given.out, given.timeout = flags.out:gsub("(.)/+$", "%1"), flags.timeout and tonumber(flags.timeout)
  if flags.timeout and options.mismatch(given.timeout, "positive") then
    failure.refuse("--timeout must be a number of seconds above 0, but is '%s'", flags.timeout)
  end
  given.vary = script.kind(definition) and read_values(call, definition.params) or nil
  local outcome
  local problem = failure.catch(function()
    outcome = sweep.perform(name, definition, options.read("neap sweep", given, sweep.OPTIONS), refuse)
  end)
  if problem then
    problem.message = problem.message .. (problem.status == failure.INTERRUPTED and "; the same command goes on" or "")
    error(problem)
  end
  print(outcome.summary)
  if outcome.is_written then
    progress.say("results: %s/results.csv\nreport: %s/report.html", given.out, given.out)
  end
  errors.check(not outcome.fault, "%s", outcome.fault)
end

---@type neap.Command
return {
  usage = "neap sweep SCRIPT [key=a,b,c | key=1..5 | key=log:LOW:HIGH ...] --out DIR [--jobs N] [--slurm]",
  summary = "runs a scene or an experiment over many settings; run again, it does only what is missing",
  operands = { "SCRIPT" },
  settings = true,
  flags = {
    { "--out", value = "DIR", required = true, help = "the sweep's folder" },
    {
      "--samples",
      value = "N",
      help = "draws from log:LOW:HIGH and uniform:LOW:HIGH; with neither, settings of the grid",
    },
    { "--minimize", value = "RESULT", help = "rank settings by this, averaged over seeds" },
    { "--maximize", value = "RESULT", help = "the same, where more is better" },
    { "--halving", value = "KEY", help = "take KEY's values as budgets, and give only the best settings the next one" },
    { "--jobs", value = "N", help = "trials at once (default: one for each core)" },
    { "--threads", value = "N", help = "for each trial (default: its share of the cores)" },
    { "--timeout", value = "SECONDS", help = "fail a trial that takes longer" },
    arguments.ALWAYS_RESUMES,
    { "--retry", help = "run failed trials again" },
    { "--trap-nan", help = "fail a trial at the first operation that makes NaN or infinity" },
    { "--profile", help = "print each trial's profile in its log, DIR/trials/ID.log" },
    farm.SHARD,
    farm.SLURM,
    { "--no-report", help = "write neither results.csv nor report.html" },
  },
  main = main,
}
