-- `show` and `plot`: pictures where the user is looking, which is a notebook or a terminal.

local console = require "neap.prompt.console"
local disk = require "neap.disk"
local errors = require "neap.errors"
local field = require "neap.field"
local options = require "neap.options"
local render = require "neap.render"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local show = {}

local FAULT_COLOUR = { 0, 220 / 255, 90 / 255 }

---The reference fills this in from `render.OPTIONS`.
---@class neap.RenderOptions
---@field [string] any

---@class neap.Screen
---@field frames fun(source: any, given: table) draws what `neap.render` takes
---@field picture fun(picture: neap.Tensor)
---@field file fun(path: string) draws a PNG file
---@field plot fun(description: neap.Plot)

---@return neap.Screen
local function screen()
  return require(console.notebook and "neap.show.notebook" or "neap.show.terminal")
end

---Draws what is finite of a frame, and the rest in green. A volume is cut through its first fault.
local function show_faults(frame, given)
  local faults = frame:is_nan() + frame:is_infinite()
  local first, rank = faults:nonzero()[1]:totable(), frame:rank()
  local cells = rank > 2 and frame:size(rank) == rank - 1 and faults:max(rank) or faults
  local o = tree.merge(cells:rank() == 3 and { slice = "z", at = (first[1] - 0.5) / cells:size(1) } or nil, given)
  o.legend = false
  local picture = render.render(tensor.where(faults, 0, frame), o)
  local place = { size = o.size, slice = o.slice, at = o.at, legend = false, colours = "smoke", range = { 0, 1 } }
  local cover = render.render(cells, place):mean(3):unsqueeze(3):greater(0.4)
  screen().picture(tensor.where(cover, FAULT_COLOUR, picture))
  print(("%s; in green, the first at [%s]"):format(tensor.summary(frame), table.concat(first, ", ")))
end

---Draws in the notebook or the terminal. Several frames make an animation. In one field or tensor, NaN is green. A
---prompt and a notebook have it as `show`.
---@param source any what `neap.render` takes, a picture that it returned, a stepper, or in a notebook a PNG file's path
---@param given neap.RenderOptions? those of `neap.render`, but for `out`
function show.show(source, given)
  given = options.expect("neap.show", "the options", given == nil and {} or given, "table") --[[@as table]]
  errors.check(given.out == nil, "neap.show: writes no file; neap.render takes 'out'")
  source = (debug.getmetatable(source) or {}).__name == "stepper" and source.state or source
  local frame = field.is_field(source) and source:tensor() or tensor.is_tensor(source) and source
  if tensor.is_tensor(source) and source:rank() == 1 then
    show.plot(source)
  elseif tensor.is_tensor(source) and source:rank() == 3 and source:size(3) == 3 then
    screen().picture(source:detach():to "float32")
  elseif type(source) == "string" and disk.extension(source) == ".png" then
    screen().file(source)
  elseif frame and not frame:is_finite() then
    show_faults(frame:detach():to "float32", given)
  else
    screen().frames(source, given)
  end
end

---@class neap.PlotOptions
---@field x (number[]|neap.Tensor)? 1, 2, 3, if absent
---@field title string?
---@field x_label string?
---@field y_label string?
---@field log boolean? for the y axis

local PLOT = { x = {}, title = {}, x_label = {}, y_label = {}, log = {} }

---Draws a curve, several by name, or what `report:plot` takes. A prompt and a notebook have it as `plot`.
---@param curves number[]|neap.Tensor|table<string, number[]|neap.Tensor>|neap.Plot
---@param given neap.PlotOptions?
function show.plot(curves, given)
  local o, series = options.read("neap.plot", given, PLOT), {}
  local is_named = type(curves) == "table" and #curves == 0 and next(curves) ~= nil
  for i, name in ipairs(is_named and tree.keys(curves) or {}) do
    series[i] = { name = tostring(name), x = o.x, y = curves[name] }
  end
  series = is_named and series or { { x = o.x, y = curves } }
  o.x = nil
  screen().plot(tree.merge(is_named and curves.series and curves or { series = series }, o))
end

return show
