-- The command line: finds what was asked for, and turns failures into a message and an exit status.

local arguments = require "neap.arguments"
local commands = require "neap.commands"
local errors = require "neap.errors"
local failure = require "neap.failure"
local host = require "neap.native.host"
local running = require "neap.debug.running"
local text = require "neap.text"
local tree = require "neap.tree"

local cli = {}

local COMMANDS = commands.MODULES

-- LuaJIT passes at most 8,000 values at once.
local MOST_WORDS = 7000

local function print_help()
  local lines = { ("Neap is %s.\n"):format(commands.SUMMARY) }
  for _, form in ipairs(commands.forms()) do
    lines[#lines + 1] = ("  %s\n      %s"):format(form.usage, form.summary)
  end
  lines[#lines + 1] = "\nAfter a command or script, --help says more."
  print(table.concat(lines, "\n"))
end

local function run_command(command, words)
  local call = arguments.parse(command, words)
  if call.flags.help then
    print(("usage: %s\n\nIt %s.%s"):format(command.usage, command.summary, arguments.flags_help(command)))
  else
    command.main(call)
  end
end

local function run_code(code, words)
  if not code then
    failure.refuse "-e needs a value: -e CODE"
  end
  rawset(_G, "neap", require "neap")
  rawset(_G, "arg", words)
  local chunk, problem = load(code, "=(command line)", "t")
  errors.call(chunk or error(problem, 0), unpack(words))
end

local function start_probes(session)
  if running.is_interactive then
    -- Ctrl-C cannot stop a compiled loop.
    jit.off()
    host.insist_on_interrupts()
    errors.witness = require("neap.debug.frames").witness
  end
  if session.traps then
    require("neap.debug.probe").trap_nan(true)
  end
  session.end_profile = session.profiles and require("neap.debug.profile").start()
end

local function run_script(name, words, session)
  local run, script = require "neap.commands.run", require "neap.script"
  local function find()
    return script.find(name, failure.refuse, tree.keys(COMMANDS))
  end
  local folder = session.watches and run.watch(name, find(), words) or nil
  start_probes(session)
  run.run(name, find(), words, folder)
end

-- Flags that go with any script or command, by what they set.
local SWITCHES = { ["--profile"] = "profiles", ["--trap-nan"] = "traps", ["--watch"] = "watches" }

---Applies --threads, and finds -i and the switches, wherever they stand: a plain script has run by the time it is known
---to be one. Returns the words from the first that is none of them, followed by the flags that came before it.
local function read_common_flags(words, session)
  if #words > MOST_WORDS then
    failure.refuse(
      "a command has at most %d words, not %d; name frames by a pattern, as in 'f.####.vdb'",
      MOST_WORDS,
      #words
    )
  end
  for i = #words, 1, -1 do
    if SWITCHES[words[i]] and words[i - 1] ~= "-e" then
      local flag = table.remove(words, i)
      session[SWITCHES[flag]] = true
      running.inherited[#running.inherited + 1] = flag ~= "--watch" and flag or nil
    end
  end
  local first, i = nil, 1
  while words[i] do
    local count = words[i]:match "^%-%-threads=(.*)$"
    if words[i] == "-i" then
      running.is_interactive = true
    elseif count or words[i] == "--threads" then
      i = count and i or i + 1
      local threads = arguments.flag_value(arguments.THREADS, count or words[i])
      if not pcall(host.threads, threads) then
        failure.refuse("--threads %s is too many", text.exact(threads))
      end
    else
      first = first or i
    end
    i = i + 1
  end
  local ordered = { unpack(words, first or #words + 1) }
  for before = 1, (first or 1) - 1 do
    ordered[#ordered + 1] = words[first] ~= "-e" and words[before] or nil
  end
  return ordered
end

local function dispatch(words, session)
  words = read_common_flags(words, session)
  local first = table.remove(words, 1)
  local is_script = first and not (first:find "^%-" or COMMANDS[first])
  if session.watches and not is_script then
    failure.refuse "--watch goes with a script: neap SCRIPT --watch"
  elseif not is_script then
    -- A sweep only waits. Its trials take the profiles.
    session.profiles = session.profiles and first ~= "sweep"
    start_probes(session)
  end
  if not first then
    running.is_interactive = true
  elseif first == "--help" or first == "-h" or first == "help" and #words == 0 then
    print_help()
  elseif first == "--version" then
    print("neap " .. host.version)
  elseif first == "-e" then
    run_code(table.remove(words, 1), words)
  elseif first == "--out" or first == "--resume" or first == "--step" then
    failure.refuse("%s comes after the script: neap SCRIPT %s", first, first)
  elseif first:find "^%-" then
    local known = { "--help", "--threads", "--version", "-e", "-i", unpack(tree.keys(SWITCHES)) }
    failure.refuse("unknown flag '%s' %s", first, errors.suggestion(first, known))
  elseif COMMANDS[first] then
    run_command(require(COMMANDS[first]), words)
  else
    run_script(first, words, session)
  end
  local written, problem = io.stdout:flush()
  errors.check(written, "standard output: %s", problem)
end

---@param words string[] the arguments, without the program's name
---@return integer status
function cli.main(words)
  local session = {}
  local problem = failure.catch(dispatch, words, session)
  if problem then
    host.clear_interrupt()
  end
  local is_wrong_call = problem and problem.status == failure.WRONG_CALL
  if session.end_profile and not is_wrong_call then
    session.end_profile()
  end
  if problem then
    failure.show(problem)
  end
  if running.is_interactive and not (is_wrong_call or problem and problem.is_final) then
    require("neap.debug").prompt(problem)
  end
  return problem and problem.status or 0
end

return cli
