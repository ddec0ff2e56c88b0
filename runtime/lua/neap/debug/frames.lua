-- The user's frames on the stack, with their variables. They are copies, so they outlast an error.

local frames = {}

local MAX_LEVELS = 200

---@class neap.Frame
---@field place string as in "train.lua:31"
---@field name string? its function's
---@field source string as `debug.getinfo` gives it
---@field line integer
---@field names string[] of its variables: upvalues, and then locals
---@field values table<string, any>
---@field package slots table<string, integer> of a local, or negative of an upvalue
---@field package found table<string, any> the values at first
---@field package fn function
---@field package height integer its level, from the bottom of the stack

---The number of levels under the caller, itself included.
local function height()
  local low, high = 1, 2
  while debug.getinfo(high + 1, "") do
    low, high = high, 2 * high
  end
  while high - low > 1 do
    local middle = math.floor((low + high) / 2)
    low, high = unpack(debug.getinfo(middle + 1, "") and { middle, high } or { low, middle })
  end
  return low
end

local function add(frame, slot, name, value)
  if name and name:find "^[%a_]" then
    frame.names[#frame.names + 1] = not frame.slots[name] and name or nil
    frame.slots[name], frame.values[name], frame.found[name] = slot, value, value
  end
  return name
end

---Innermost first.
---@return neap.Frame[]
function frames.take()
  local list, top = {}, height()
  for level = 2, math.min(top, MAX_LEVELS) do
    local info = debug.getinfo(level, "Slfn")
    if info.what ~= "C" and not info.source:find "^=%[neap%]" then
      local frame = { names = {}, values = {}, slots = {}, found = {}, fn = info.func, height = top - level }
      frame.place, frame.source, frame.line = info.short_src .. ":" .. info.currentline, info.source, info.currentline
      frame.name = info.namewhat ~= "metamethod" and debug.getinfo(level + 1, "S") and info.name or nil
      frame.name = frame.name and not debug.getinfo(level + 1, "S").source:find "^=%[neap%]" and frame.name or nil
      local upvalue, slot = 1, 1
      while add(frame, -upvalue, debug.getupvalue(info.func, upvalue)) do
        upvalue = upvalue + 1
      end
      while add(frame, slot, debug.getlocal(level, slot)) do
        slot = slot + 1
      end
      list[#list + 1] = frame
    end
  end
  return list
end

---@param frame neap.Frame
---@param name string
---@return boolean
function frames.has(frame, name)
  return frame.slots[name] ~= nil
end

---Gives frames that are still running the values that were assigned to their copies.
---@param list neap.Frame[]
function frames.write_back(list)
  local top = height()
  for _, frame in ipairs(list) do
    for name, slot in pairs(frame.slots) do
      local value, found = frame.values[name], frame.found[name]
      local is_same = rawequal(value, found) or value ~= value and found ~= found
      if not is_same and slot < 0 then
        debug.setupvalue(frame.fn, -slot, value)
      elseif not is_same then
        debug.setlocal(top - frame.height, slot, value)
      end
    end
  end
end

local latest = { height = 0, frames = {} }

---An error handler that keeps the frames of the error, and leaves it as it is. An error that was caught and is raised
---again further down, perhaps with more words, keeps the frames that it had.
---@param problem any
---@return any problem
---@return neap.Frame[]
function frames.witness(problem)
  local now, before = height(), latest.problem
  local quotes = type(problem) == "string" and type(before) == "string" and problem:find(before, 1, true)
  if not ((quotes or rawequal(problem, before)) and now < latest.height) then
    latest.frames = frames.take()
  end
  latest.problem, latest.height = problem, now
  return problem, latest.frames
end

return frames
