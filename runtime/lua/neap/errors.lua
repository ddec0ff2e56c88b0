-- Errors, raised at the line of the user's script rather than inside the library.

local errors = {}

-- Chunk names of the embedded library start with this.
local LIBRARY = "=[neap]"

---The line of a function's only tail call, or else of its definition.
---@param fn function
---@return integer
local function tail_call_line(fn)
  local util = require "jit.util"
  local function opcode(f, pc)
    local instruction = util.funcbc(f, pc)
    return instruction and instruction % 256
  end
  -- Opcodes differ between builds of LuaJIT, so they are read from examples.
  local plain, variadic = assert(load "local f; return f()"), assert(load "local f; return f(...)")
  local tail_calls = {}
  for _, example in ipairs { plain, variadic } do
    tail_calls[opcode(example, util.funcinfo(example).bytecodes - 1)] = true
  end
  local lines = {}
  for pc = 1, util.funcinfo(fn).bytecodes - 1 do
    if tail_calls[opcode(fn, pc)] then
      lines[#lines + 1] = util.funcinfo(fn, pc).currentline
    end
  end
  return #lines == 1 and lines[1] or debug.getinfo(fn, "S").linedefined
end

---@param info debuginfo
---@return boolean
local function is_users(info)
  return info.what ~= "C" and info.source:sub(1, #LIBRARY) ~= LIBRARY
end

local function pass(...)
  return ...
end

local function rethrow(ok, ...)
  if not ok then
    error((...), 0)
  end
  return ...
end

---If a prompt is to follow, this is shown each error in a user's function while its frames are still on the stack.
---@type (fun(problem: any): any, neap.Frame[])?
errors.witness = nil

---Calls a user's function. One that ends in `return neap.fluid { ... }` has left the stack by the time the
---library raises; this frame remembers it, so that the error still has its line.
---@param fn function
---@param ... any
---@return any ...
function errors.call(fn, ...)
  if errors.witness then
    return rethrow(xpcall(fn, errors.witness, ...))
  end
  return pass(fn(...))
end

---The innermost code that is not the library's, and its line.
---@return debuginfo?
---@return integer?
local function innermost()
  for level = 2, math.huge do
    local info = debug.getinfo(level, "Slf")
    if not info then
      break
    elseif is_users(info) then
      return info, info.currentline
    elseif info.func == errors.call then
      local _, fn = debug.getlocal(level, 1)
      local callee = type(fn) == "function" and debug.getinfo(fn, "S")
      if callee and is_users(callee) then
        return callee, tail_call_line(fn)
      end
    end
  end
end

---"file:line: " of the innermost code that is not the library's, or "".
---@return string
function errors.where()
  local info, line = innermost()
  return info and ("%s:%d: "):format(info.short_src, line) or ""
end

---The path of the innermost code that is not the library's, if that is in a file.
---@return string?
function errors.script()
  local info = innermost()
  return info and info.source:match "^@(.*)"
end

---Raises a formatted message at the user's line.
---@param format string
---@param ... any
function errors.raise(format, ...)
  error(errors.where() .. format:format(...), 0)
end

---Raises a formatted message unless the condition holds.
---@generic T
---@param condition T?
---@param format string
---@param ... any
---@return T
function errors.check(condition, format, ...)
  if not condition then
    errors.raise(format, ...)
  end
  return condition
end

local function pass_faults_of_input(ok, ...)
  local message = not ok and tostring((...)) or ""
  if message:find "out of memory" or message:find "not enough memory" or message:find "interrupted$" then
    error((...), 0)
  end
  return ok, ...
end

---As `pcall`, for finding out whether an input is good. Ctrl-C and lack of memory do not tell, and are raised again.
---@param fn function
---@param ... any
---@return boolean ok
---@return any ...
function errors.try(fn, ...)
  return pass_faults_of_input(pcall(fn, ...))
end

---A value as an error shows it.
---@param value any
---@return string
function errors.describe(value)
  local kind = type(value)
  if kind == "string" then
    return ("'%s'"):format(#value > 60 and value:sub(1, 57) .. "..." or value)
  elseif kind == "table" or kind == "userdata" or kind == "function" then
    local meta = debug.getmetatable(value)
    local name = meta and meta.__name or kind
    if name == "tensor" then
      return value:rank() == 0 and "a scalar tensor" or "a tensor of shape " .. table.concat(value:shape(), "x")
    elseif name == "table" and #value > 0 then
      return ("a list of %d"):format(#value)
    end
    return (name:find "^[aeio]" and "an " or "a ") .. name
  end
  return tostring(value)
end

---Edits, counting a swap of neighbours as one, that turn one word into another.
---@param a string
---@param b string
---@return integer
local function distance(a, b)
  local cost = {}
  for i = 0, #a do
    cost[i] = {}
    for j = 0, #b do
      local best = i + j
      if i > 0 and j > 0 then
        local change = a:byte(i) == b:byte(j) and 0 or 1
        best = math.min(cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + change)
      end
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        best = math.min(best, cost[i - 2][j - 2] + 1)
      end
      cost[i][j] = best
    end
  end
  return cost[#a][#b]
end

---What to put after an unknown name: the nearest known one, or else all of them.
---@param name any
---@param known string[]
---@return string
function errors.suggestion(name, known)
  name = tostring(name):sub(1, 100):lower()
  local nearest, least = nil, math.floor(#name / 3) + 2
  for _, candidate in ipairs(known) do
    local edits = distance(name, candidate:lower())
    if edits < math.min(least, #name) then
      nearest, least = candidate, edits
    end
  end
  if nearest then
    return ("(did you mean '%s'?)"):format(nearest)
  end
  return #known == 0 and "(there are none)" or ("(known: %s)"):format(table.concat(known, ", "))
end

return errors
