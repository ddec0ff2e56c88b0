-- The prompt.

local failure = require "neap.failure"
local host = require "neap.native.host"
local system = require "neap.native.system"
local tree = require "neap.tree"

local repl = {}

local MAX_ENTRIES, MAX_DEPTH = 20, 2

local function show(value, depth)
  if type(value) == "string" and depth > 0 then
    return ("%q"):format(value)
  elseif type(value) ~= "table" or (debug.getmetatable(value) or {}).__tostring then
    return tostring(value)
  elseif depth == MAX_DEPTH and next(value) ~= nil then
    return "{ ... }"
  end
  local parts = {}
  for i, key in ipairs(tree.keys(value)) do
    if i > MAX_ENTRIES then
      parts[i] = "..."
      break
    end
    local label = key == i and "" or type(key) == "string" and key .. " = " or ("[%s] = "):format(tostring(key))
    parts[i] = label .. show(value[key], depth + 1)
  end
  return #parts == 0 and "{}" or "{ " .. table.concat(parts, ", ") .. " }"
end

local function print_values(...)
  local parts = {}
  for i = 1, select("#", ...) do
    parts[i] = show(select(i, ...), 0)
  end
  if #parts > 0 then
    print(table.concat(parts, "\t"))
  end
end

---Code as an expression, or else as statements.
local function compile(code)
  local expression, expression_problem = load("return " .. code, "=stdin", "t")
  if expression then
    -- A tail call would take the line off the stack, and errors would lose their place.
    return load("return select(1, " .. code .. "\n)", "=stdin", "t") or expression
  end
  local statements, problem = load(code, "=stdin", "t")
  local is_unfinished = not statements and (problem .. "\n" .. expression_problem .. "\n"):find "'<eof>'\n"
  return statements, problem, is_unfinished
end

---Reads and runs one statement. Returns false at the end of the input.
local function interact(is_terminal)
  local code, chunk, problem, is_unfinished
  repeat
    io.stdout:write(is_terminal and (code and ">> " or "> ") or "")
    io.stdout:flush()
    local line = io.stdin:read "*l"
    if host.interrupted() then
      error("interrupted", 0)
    elseif not line then
      return code ~= nil and error(problem, 0)
    end
    code = code and code .. "\n" .. line or line
    chunk, problem, is_unfinished = compile(code)
  until not is_unfinished
  print_values((chunk or error(problem, 0))())
  return true
end

---Runs what is typed, until the input ends. `neap` is a global there.
function repl.run()
  -- Ctrl-C cannot stop a compiled loop.
  jit.off()
  jit.flush()
  rawset(_G, "neap", require "neap")
  local is_terminal, going = system.terminal_width(0) ~= nil, true
  if is_terminal then
    print(("Neap %s. Ctrl-D leaves."):format(host.version))
  end
  while going do
    host.clear_interrupt()
    local problem = failure.catch(function()
      going = interact(is_terminal) == true
    end)
    if problem then
      host.clear_interrupt()
      failure.show(problem)
    end
  end
  io.stdout:write(is_terminal and "\n" or "")
end

return repl
