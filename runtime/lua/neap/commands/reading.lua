-- The flags that say what a file does not: those of `neap.dataset`.

local bare = require "neap.data.bare"
local failure = require "neap.failure"
local options = require "neap.options"

local reading = {}

---@type neap.Flag[]
local FLAGS = {
  { "--axes", value = "AXES", help = "an array's axes, as in t,y,x,c: s sequence, t frame, c component, - none" },
  { "--array", value = "NAME", help = "which of the file's arrays is the field; or a vector's components, as in u,v" },
  { "--params", value = "NAMES", help = "arrays with an entry for each sequence, as in nu,re" },
  { "--actions", value = "NAME", help = "the array of actions, with an entry for each sequence and frame" },
  { "--name", value = "NAME", help = "what to call the field" },
  { "--dx", value = "X", help = "the size of a cell" },
  { "--dt", value = "X", help = "the time between frames" },
  { "--location", value = "face|cell", help = "where the velocity's samples lie" },
}

---A command's own flags, followed by these.
---@param own neap.Flag[]
---@return neap.Flag[]
function reading.flags(own)
  for _, flag in ipairs(FLAGS) do
    own[#own + 1] = flag
  end
  return own
end

---@param call neap.Call
---@return neap.DatasetOptions
function reading.options(call)
  local flags = call.flags
  local given = {}
  for _, name in ipairs { "axes", "array", "params", "actions", "name", "location" } do
    given[name] = flags[name]
  end
  for _, name in ipairs { "dx", "dt" } do
    given[name] = tonumber(flags[name])
    if flags[name] and options.mismatch(given[name], "positive") then
      failure.refuse("--%s must be a number above 0, but is '%s'", name, flags[name])
    end
  end
  if flags.location and flags.location ~= "face" and flags.location ~= "cell" then
    failure.refuse("--location must be face or cell, but is '%s'", flags.location)
  elseif flags.axes and not bare.parse_axes(flags.axes) then
    failure.refuse("--axes %s", (select(2, bare.parse_axes(flags.axes))))
  end
  return given
end

return reading
