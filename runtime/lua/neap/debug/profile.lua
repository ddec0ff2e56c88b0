-- The profile: time and memory by stage and layer. While it runs, each function of the bindings is a section, so a new
-- stage needs nothing in order to be counted.

local errors = require "neap.errors"
local native = require "neap.native.probe"
local options = require "neap.options"
local probe = require "neap.debug.probe"
local progress = require "neap.progress"
local tensor = require "neap.native.tensor"
local text = require "neap.text"

local profile = {}

-- A section under this share of the time is counted only in its parent.
local LEAST_SHARE = 0.002

local UNCOUNTED = { host = true, json = true, object = true, probe = true, system = true, tape = true }

-- These take less time than counting them would.
local TRIVIAL = "is_tensor read_only shape rank size type item clone detach same_shape aside hash seed discard"
local OPERATORS = { __add = "add", __sub = "subtract", __mul = "multiply", __div = "divide", __pow = "power" }

---Makes sections of the bindings' functions, and returns what undoes that.
local function instrument()
  local replaced, seen = {}, {}
  local wrap_all
  -- The methods of a handle, such as a file's, are found when one is first made.
  local function adopt(first, ...)
    local meta = type(first) == "userdata" and debug.getmetatable(first)
    if meta and type(meta.__index) == "table" then
      wrap_all(meta.__index, meta.__name .. ":")
    end
    return first, ...
  end
  local function wrap(holder, key, name)
    local fn = holder[key]
    replaced[#replaced + 1] = { holder, key, fn }
    holder[key] = function(...)
      return adopt(native.call(name, fn, ...))
    end
  end
  function wrap_all(holder, prefix)
    for key, value in pairs(not seen[holder] and holder or {}) do
      if type(value) == "function" and not (" " .. TRIVIAL .. " "):find(" " .. key .. " ", 1, true) then
        wrap(holder, key, prefix .. key)
      end
    end
    seen[holder] = true
  end
  for module in pairs(package.preload) do
    local name = module:match "^neap%.native%.(.*)"
    if name and not UNCOUNTED[name] then
      wrap_all(require(module), name == "tensor" and "" or name .. ".")
    end
  end
  local meta = assert(debug.getmetatable(tensor.zeros {}))
  wrap_all(select(2, debug.getupvalue(meta.__index, 1)), "")
  for key, name in pairs(OPERATORS) do
    wrap(meta, key, name)
  end
  return function()
    for _, entry in ipairs(replaced) do
      entry[1][entry[2]] = entry[3]
    end
  end
end

---@class neap.ProfileRow
---@field name string
---@field calls integer
---@field forward number seconds, with those of the sections inside it
---@field backward number seconds in the adjoints of its operations
---@field allocated integer bytes of storage that it asked for, reused ones too
---@field peak integer the most bytes of storage that the program held meanwhile
---@field inside neap.ProfileRow[] the slowest first

local function seconds_of(row)
  return row.forward + row.backward
end

local function gather()
  local sections, rows = native.sections(), {}
  for i, section in ipairs(sections) do
    rows[i] = { name = section.name, calls = section.calls, forward = section.forward, backward = section.backward }
    rows[i].allocated, rows[i].peak, rows[i].inside = section.handed, section.peak, {}
  end
  for i = #rows, 1, -1 do
    local row, parent = rows[i], i > 1 and rows[sections[i].parent]
    table.sort(row.inside, function(a, b)
      return seconds_of(a) > seconds_of(b)
    end)
    if parent and seconds_of(row) > 0 then
      parent.forward, parent.backward = parent.forward + row.forward, parent.backward + row.backward
      parent.allocated, parent.peak = parent.allocated + row.allocated, math.max(parent.peak, row.peak)
      parent.inside[#parent.inside + 1] = row
    end
  end
  rows[1].name, rows[1].calls = "all", 1
  return rows[1]
end

local function milliseconds(seconds)
  return seconds > 0 and ("%.1f"):format(1000 * seconds) or ""
end

local function add_lines(lines, row, whole, depth)
  local figures = ("%8s %11s %11s %5.1f%% %10s %10s"):format(
    text.exact(row.calls),
    milliseconds(row.forward),
    milliseconds(row.backward),
    100 * seconds_of(row) / whole,
    row.allocated > 0 and text.bytes(row.allocated) or "",
    text.bytes(row.peak)
  )
  lines[#lines + 1] = { ("  "):rep(depth) .. row.name, figures }
  for _, inner in ipairs(row.inside) do
    if seconds_of(inner) >= LEAST_SHARE * whole then
      add_lines(lines, inner, whole, depth + 1)
    end
  end
end

---Starts a profile, and returns what ends it and prints it.
---@return fun(): neap.ProfileRow
function profile.start()
  errors.check(not probe.profile(true), "neap.profile: a profile is being taken already")
  local restore = instrument()
  native.profile(true)
  return function()
    probe.profile(false)
    restore()
    local whole = gather()
    local heads = ("%8s %11s %11s %6s %10s %10s"):format(
      "calls",
      "forward ms",
      "backward ms",
      "share",
      "allocated",
      "peak"
    )
    local lines = { { "profile", heads } }
    add_lines(lines, whole, seconds_of(whole), 0)
    progress.say("%s", text.columns(lines))
    return whole
  end
end

---Calls a function, and prints the time and memory of its stages and layers, as `--profile` does for a script.
---@param fn function
---@return neap.ProfileRow all the same figures, as a tree
function profile.profile(fn)
  options.expect("neap.profile", "the argument", fn, "function")
  local finish = profile.start()
  local ok, problem = pcall(errors.call, fn)
  local whole = finish()
  return ok and whole or error(problem, 0)
end

return profile
