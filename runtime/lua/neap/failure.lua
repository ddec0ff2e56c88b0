-- Failures as the command line shows them: a message, the user's own calls that led to it, and an exit status.

local errors = require "neap.errors"
local host = require "neap.native.host"
local progress = require "neap.progress"

local failure = {}

failure.FAILED, failure.WRONG_CALL, failure.INTERRUPTED = 1, 2, 130

local MAX_CALLS = 8

---@class neap.Failure
---@field message string
---@field status integer
---@field calls string[]
---@field frames neap.Frame[]? if a prompt is to follow
---@field is_final boolean? true if none is wanted after all
local Failure = {}

function Failure:__tostring()
  return self.message
end

---Stops with the status of a wrong call.
---@param format string
---@param ... any
function failure.refuse(format, ...)
  error(setmetatable({ message = "neap: " .. format:format(...), status = failure.WRONG_CALL, calls = {} }, Failure))
end

---Stops as Ctrl-C does, but opens no prompt.
function failure.quit()
  error(setmetatable({ message = "neap: stopped", status = failure.INTERRUPTED, calls = {}, is_final = true }, Failure))
end

---"file:line" of each of the user's functions on the stack, innermost first.
---@param frames neap.Frame[]? those that were kept, if the stack has been unwound since
local function users_calls(frames)
  local calls = {}
  for level = 1, frames and #frames or 200 do
    local info = not frames and debug.getinfo(level, "Sl")
    local call = frames and frames[level].place
      or info and info.what ~= "C" and not info.source:find "^=%[neap%]" and info.short_src .. ":" .. info.currentline
    calls[#calls + 1] = call ~= calls[#calls] and #calls < MAX_CALLS and call or nil
  end
  return calls
end

local function explain(problem)
  if getmetatable(problem) == Failure then
    return problem
  end
  local is_text = type(problem) == "string"
    or type(problem) == "number"
    or (debug.getmetatable(problem) or {}).__tostring
  local message = is_text and tostring(problem) or "an error was raised with " .. errors.describe(problem)
  local frames = errors.witness and select(2, errors.witness(problem))
  if host.interrupted() and message:find "interrupted" then
    local interrupted = { message = "neap: interrupted", status = failure.INTERRUPTED, calls = {}, frames = frames }
    return setmetatable(interrupted, Failure)
  end
  local calls = users_calls(frames)
  -- A function that ends in `return error(...)` has the blame put on the frame that called it.
  message = message:gsub("^%[neap%]/errors%.lua:%d+: ", "")
  if not message:find "^[^\n]-:%d+: " or message:find "^%[neap%]" then
    local place = frames and calls[1] and calls[1] .. ": " or errors.where()
    message = (place == "" and "neap: " or place) .. message
  end
  if message:find "attempt to compare [^\n]*userdata" then
    message = message .. " (a tensor has :less, :greater and :equal, and :item() gives its one number)"
  end
  if calls[1] and message:sub(1, #calls[1] + 1) == calls[1] .. ":" then
    table.remove(calls, 1)
  end
  return setmetatable({ message = message, status = failure.FAILED, calls = calls, frames = frames }, Failure)
end

---Calls a function, and returns its failure, if any. Raising that again keeps it whole.
---@param fn function
---@param ... any
---@return neap.Failure?
function failure.catch(fn, ...)
  local ok, problem = xpcall(fn, explain, ...)
  -- The handler does not run when memory or the stack has run out.
  return not ok and explain(problem) or nil
end

---@param problem neap.Failure
function failure.show(problem)
  progress.say("%s", problem.message)
  for _, call in ipairs(problem.calls) do
    progress.say("  called from %s", call)
  end
end

return failure
