-- The prompt: reads statements, runs them, and prints their values.

local console = require "neap.prompt.console"
local display = require "neap.prompt.display"
local failure = require "neap.failure"
local host = require "neap.native.host"

local repl = {}

---@class neap.Prompt
---@field session neap.Session
---@field label string what stands before its `>`
---@field commands table<string, fun(count: integer?)> words that may be typed alone, or with a number
---@field is_done boolean? a command sets this to leave

local function print_values(...)
  if select("#", ...) > 0 then
    print(display.values(...))
  end
end

---A variable hides the command of its name, unless a number follows.
local function command_of(prompt, line)
  local word, count = line:match "^%s*(%a+)%s*$"
  if not word then
    word, count = line:match "^%s*(%a+)%s+(%d+)%s*$"
  end
  local command, variable = prompt.commands[word], word and prompt.session.variables[word]
  return command
    and (count or variable == nil or variable == command)
    and function()
      return command(unpack { tonumber(count) })
    end
end

---The next statement as a function. Nil at the end of the input.
local function read(prompt)
  local code, chunk, problem, is_unfinished = "", nil, nil, true
  while is_unfinished do
    host.clear_interrupt()
    local line, is_cancelled = console.read(prompt.label .. (code == "" and "> " or ">> "), prompt.session, code)
    if is_cancelled then
      code = ""
    elseif not line then
      return code ~= "" and error(problem, 0) or nil
    else
      chunk, is_unfinished = code == "" and command_of(prompt, line), false
      if not chunk then
        chunk, problem, is_unfinished = prompt.session:compile(code .. line, "stdin")
      end
      code = code .. line .. "\n"
    end
  end
  console.remember(code:sub(1, -2))
  return chunk or error(problem, 0)
end

---Runs what is typed, until a command leaves or the input ends.
---@param prompt neap.Prompt
function repl.run(prompt)
  local was_deferred, has_ended = host.defer_interrupts(true), false
  while not (prompt.is_done or has_ended) do
    -- Ctrl-C is raised only in what is typed, and never in this loop.
    local problem = failure.catch(function()
      local chunk = read(prompt)
      has_ended = not chunk
      if chunk then
        host.clear_interrupt()
        host.defer_interrupts(false)
        print_values(chunk())
        host.defer_interrupts(true)
      end
    end)
    host.defer_interrupts(true)
    host.clear_interrupt()
    if problem then
      failure.show(problem)
    end
  end
  host.defer_interrupts(was_deferred)
end

return repl
