-- `neap SCRIPT`: runs a Lua file and, if that returns a scene or an experiment, runs that in a folder.

local arguments = require "neap.arguments"
local errors = require "neap.errors"
local failure = require "neap.failure"
local folder = require "neap.run.folder"
local host = require "neap.native.host"
local params = require "neap.params"
local progress = require "neap.progress"
local random = require "neap.native.random"
local running = require "neap.debug.running"
local script = require "neap.script"
local system = require "neap.native.system"
local text = require "neap.text"

local command = {
  usage = "neap SCRIPT [key=value ...] [--out DIR] [--resume] [--threads N] [-i] [--help]",
  summary = "runs a Lua file, or a bundled scene or experiment",
  operands = {},
  settings = true,
  flags = {
    { "--out", value = "DIR", help = "the run's folder (default runs/NAME-STAMP)" },
    { "--resume", help = "go on with the run in --out, or else with this script's latest" },
    { "--vdb", help = "for a 3D scene, also write its frames to vdb/frame.####.vdb in the run's folder" },
    arguments.THREADS,
    { "-i", help = "open a prompt afterwards, and after an error with its frame's variables" },
    { "--step", help = "open a prompt at a scene's first frame, to step it by hand" },
    { "--trap-nan", help = "stop at the first operation that makes NaN or infinity" },
    { "--profile", help = "print the time and memory of each stage and layer" },
    { "--watch", help = "run again whenever the file is saved" },
  },
}

local function print_help(name, definition)
  local summary = script.summary(definition.source)
  local usage = "usage: " .. command.usage:gsub("SCRIPT", (name:gsub("%%", "%%%%")))
  local details = arguments.params_help(definition.params) .. arguments.flags_help(command)
  print((summary ~= "" and summary .. "\n\n" or "") .. usage .. details)
end

local function perform(definition, p, run)
  random.seed(p.seed)
  running.variables = { p = p, run = definition.kind == "experiment" and run or nil }
  local result
  if definition.kind == "scene" then
    result = require("neap.run.scene").run(definition, p, run)
  else
    result = errors.call(definition.run, p, run)
  end
  require("neap.run.run").finish(run, result)
end

local function print_result(path)
  local rows = require("neap.report.report").result_rows(assert(folder.read_json(path .. "/result.json")))
  for _, row in ipairs(rows) do
    print(("%s = %s"):format(row[1], row[2]))
  end
  progress.say("report: %s/report.html", path)
end

---Runs what is left to run in a folder that has been claimed.
local function run_in(path, name, definition, values, is_new)
  local runs = require "neap.run.run"
  local p = params.resolve(path .. "/params.json", definition.params, values)
  local run = runs.new(path, definition, p)
  local problem = failure.catch(perform, definition, p, run)
  if not problem then
    return
  end
  failure.catch(runs.stop, run)
  if problem.status == failure.INTERRUPTED then
    local words = ("neap %s --resume --out %s"):format(text.shell_word(name), text.shell_word(path))
    problem.message = problem.message .. "; to go on: " .. words
  else
    folder.abandon_if_bare(path, is_new)
  end
  error(problem)
end

local function export_vdb(path)
  local pattern = assert(require("neap.sequence").pattern(path .. "/vdb/frame.####.vdb"))
  require("neap.export").vdb(path .. "/frames.h5", pattern, {})
  progress.say("vdb: %s", pattern.text)
end

local function step_by_hand(name, definition, call)
  if definition.kind ~= "scene" or call.flags.out or call.flags.resume then
    failure.refuse(
      "--step is for a scene, and makes no folder: neap %s",
      definition.kind == "scene" and name .. " --step" or "SCENE --step"
    )
  end
  running.is_interactive = true
  running.stepper = require("neap.debug.stepper").new(definition, arguments.values(call, definition.params, "parse"))
end

local function run_definition(name, definition, call)
  local values, flags = arguments.values(call, definition.params, "parse"), call.flags
  if flags.vdb and definition.kind ~= "scene" then
    failure.refuse("--vdb is for scenes, but %s is an experiment", name)
  end
  local path = flags.out and flags.out:gsub("(.)/+$", "%1") or flags.resume and folder.latest(definition.source.name)
  local is_new = not (path and system.kind(path))
  path = path or folder.make_new(definition.source.name)
  local lock = folder.claim(path, flags.resume)
  local problem = failure.catch(function()
    local stored = folder.read_params(path)
    if stored then
      values = folder.resumed_params(path, definition, stored, values)
      -- Training gives the same bits only with as many threads.
      host.threads(flags.threads or tonumber(stored.run.threads))
    end
    if system.kind(path .. "/result.json") then
      progress.say("%s is finished already", path)
    else
      run_in(path, name, definition, values, is_new)
    end
    print_result(path)
    if flags.vdb then
      export_vdb(path)
    end
  end)
  lock:release()
  if problem then
    error(problem)
  end
end

---@param name string as typed
---@param source neap.Source
---@param words string[] the other arguments
---@param watched string? the folder of a run under --watch
function command.run(name, source, words, watched)
  rawset(_G, "arg", { [0] = name, unpack(words) })
  local value = script.evaluate(source, unpack(words))
  if script.kind(value) then
    local call = arguments.parse(command, words)
    if call.flags.help then
      print_help(name, value)
    elseif call.flags.step then
      step_by_hand(name, value, call)
    else
      call.flags.out = watched or call.flags.out
      run_definition(name, value, call)
      if watched and running.stepper and system.terminal_width(1) then
        pcall(require("neap.show").show, running.stepper.state, value.render)
      end
    end
  end
end

---Watches a script's file. It returns only in a process that is to run the script.
---@param name string
---@param source neap.Source
---@param words string[]
---@return string folder for the runs
function command.watch(name, source, words)
  local line, out = " " .. table.concat(words, " ") .. " ", nil
  if script.bundled()[name] then
    failure.refuse("%s is built into the program; --watch needs a file, such as `neap new scene` writes", name)
  elseif running.is_interactive or line:find " %-%-step " or line:find " %-%-resume " then
    failure.refuse "--watch starts each run afresh, so it cannot go with -i, --step or --resume"
  end
  for i, word in ipairs(words) do
    out = word == "--out" and words[i + 1] or word:match "^%-%-out=(.*)" or out
  end
  out = out or ("runs/%s-%s-watch"):format(source.name, os.date "%Y%m%d-%H%M%S")
  if system.kind(out) then
    -- Each run removes what the last one made, so nothing of anyone else's may be there.
    folder.claim(out, false):release()
  end
  require("neap.debug.watch").fork(source.path, out)
  return out
end

return command
