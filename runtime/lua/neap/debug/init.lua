-- Prompts inside a program: at a breakpoint, after an error, and at a scene that is stepped by hand.

local console = require "neap.prompt.console"
local errors = require "neap.errors"
local failure = require "neap.failure"
local frames = require "neap.debug.frames"
local host = require "neap.native.host"
local probe = require "neap.debug.probe"
local progress = require "neap.progress"
local random = require "neap.native.random"
local repl = require "neap.repl"
local running = require "neap.debug.running"
local sessions = require "neap.prompt.session"
local tree = require "neap.tree"

local debugger = {}

local CONTEXT_LINES = 3
local SCENE_VARIABLES = { frame = true, p = true, state = true, states = true, world = true }

---@class neap.Visit: neap.Prompt
---@field frames neap.Frame[]
---@field level integer the frame that is being looked at
---@field quits boolean?

local function source_lines(frame)
  local path, lines = frame.source:match "^@(.*)", {}
  local ok, source = pcall(require("neap.script").find, path, errors.raise)
  for line in ((host.bundled[path] or path and ok and source.text or "") .. "\n"):gmatch "([^\n]*)\n" do
    lines[#lines + 1] = line
  end
  return lines
end

local function show_frame(frame, context)
  progress.say("at %s%s", frame.place, frame.name and ", in " .. frame.name or "")
  local lines = source_lines(frame)
  for line = math.max(1, frame.line - context), math.min(#lines - 1, frame.line + context) do
    progress.say("%s%4d  %s", line == frame.line and "->" or "  ", line, lines[line])
  end
end

local function add_frame_commands(visit)
  local function mover(sign)
    return function(count)
      visit.level = math.max(1, math.min(#visit.frames, visit.level + sign * (count or 1)))
      show_frame(visit.frames[visit.level], 0)
    end
  end
  visit.commands.up, visit.commands.down = mover(1), mover(-1)
  function visit.commands.list(count)
    show_frame(visit.frames[visit.level], count or CONTEXT_LINES)
  end
  function visit.commands.where()
    for level, frame in ipairs(visit.frames) do
      print(
        ("%s %s%s"):format(
          level == visit.level and "->" or "  ",
          frame.place,
          frame.name and ", in " .. frame.name or ""
        )
      )
    end
  end
end

local function add_scene_commands(visit, stepper)
  for _, name in ipairs { "back", "set", "step" } do
    visit.commands[name] = function(argument)
      stepper[name](stepper, argument)
      print(stepper)
    end
  end
end

---A scene's variables come first, since they follow `step` and `back`. Then come the frame's, and those of its callers
---that hide no global.
---@param visit neap.Visit
---@return neap.Scope
local function scope_of(visit)
  local stepper, given = running.stepper, tree.merge(running.variables, visit.commands)
  local function find(name)
    local frame = visit.frames[visit.level]
    given.locals = frame and frame.values
    if stepper and SCENE_VARIABLES[name] then
      return stepper
    end
    for level = visit.level, rawget(_G, name) == nil and #visit.frames or frame and visit.level or 0 do
      if frames.has(visit.frames[level], name) then
        return visit.frames[level].values
      end
    end
    return given[name] ~= nil and rawget(_G, name) == nil and not visit.session.declared[name] and given or nil
  end
  local function names()
    local list = tree.keys(tree.merge(given, stepper and SCENE_VARIABLES))
    for level = visit.level, #visit.frames do
      for _, name in ipairs(visit.frames[level].names) do
        list[#list + 1] = name
      end
    end
    return list
  end
  return { find = find, names = names }
end

---@param list neap.Frame[]
---@param label string
---@return neap.Visit
local function new_visit(list, label)
  local visit = { frames = list, level = 1, label = label, commands = {} }
  function visit.commands.quit()
    visit.is_done, visit.quits = true, true
  end
  visit.commands.exit = visit.commands.quit
  if #list > 0 then
    add_frame_commands(visit)
  end
  if running.stepper then
    add_scene_commands(visit, running.stepper)
  end
  return visit
end

---@param visit neap.Visit
local function open(visit)
  local is_inside = #visit.frames > 0 or next(running.variables) ~= nil or running.stepper ~= nil
  visit.session = sessions.new((is_inside or visit.commands.continue) and scope_of(visit) or nil)
  visit.commands.help = require("neap").help
  if #visit.frames > 0 then
    show_frame(visit.frames[1], 0)
  end
  if running.stepper then
    progress.say("%s, as `state`; with `world`, `p` and `states`", tostring(running.stepper))
  end
  if console.is_interactive() and is_inside then
    progress.say("commands: %s", table.concat(tree.keys(visit.commands), ", "))
  elseif console.is_interactive() then
    print(("Neap %s. help() says more, Tab completes, and Ctrl-D leaves."):format(host.version))
  end
  repl.run(visit)
end

---Opens the prompt that follows a script, or stands in for one.
---@param problem neap.Failure? the script's
function debugger.prompt(problem)
  errors.witness, running.skips_breakpoints = nil, false
  if running.stepper then
    require("neap.debug.stepper").release(running.stepper)
  end
  if problem then
    -- What is left to look at holds NaN.
    probe.trap_nan(false)
  end
  open(new_visit(problem and problem.frames or {}, ""))
end

---Opens a prompt with the caller's variables, and in a scene with `world`, `p` and `state`. What is assigned there
---holds when `continue` goes on. `finish` goes on past all breakpoints, and `quit` stops the script.
function debugger.breakpoint()
  if running.skips_breakpoints then
    return
  end
  local visit = new_visit(frames.take(), "break")
  local skips, witness = false, errors.witness
  function visit.commands.continue()
    visit.is_done = true
  end
  function visit.commands.finish()
    visit.is_done, skips = true, true
  end
  local was_trapping, was_compiling = probe.trap_nan(false), jit.status()
  running.skips_breakpoints, errors.witness = true, nil
  random.aside(function()
    open(visit)
    return true
  end)
  -- A job whose input has ended would otherwise announce each of its breakpoints.
  running.skips_breakpoints, errors.witness = skips or not (visit.is_done or console.is_interactive()), witness
  probe.trap_nan(was_trapping)
  frames.write_back(visit.frames)
  if was_compiling then
    jit.on()
  end
  if visit.quits then
    failure.quit()
  end
end

return debugger
