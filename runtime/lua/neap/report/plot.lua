-- Line plots as inline SVG, with a legend.

local axis = require "neap.report.axis"
local errors = require "neap.errors"
local html = require "neap.report.html"
local options = require "neap.options"
local tensor = require "neap.native.tensor"

local plot = {}

local WHO = "plot"
local TOP, RIGHT, BOTTOM, DIGIT_WIDTH = 8, 22, 42, 8
local MOST_MARKED_POINTS = 30
local COLOURS = { "#2563c9", "#e2701b", "#1f9163", "#c8324f", "#7b55c7", "#697386", "#b09110", "#1a9bb3" }

local PLOT = {
  title = { "string", default = "" },
  x_label = { "string", default = "" },
  y_label = { "string", default = "" },
  log = { "boolean", default = false },
  series = { "table", required = true },
}
local SERIES = { name = { "string" }, x = {}, y = { required = true }, dashed = { "boolean" }, low = {}, high = {} }

local function numbers(what, values)
  values = tensor.is_tensor(values) and values:rank() == 1 and values:detach():totable() or values
  if type(values) ~= "table" then
    errors.raise("%s: %s must be a list or vector, but is %s", WHO, what, errors.describe(values))
  end
  for i, value in ipairs(values) do
    if type(value) ~= "number" then
      errors.raise("%s: entry %d of %s must be a number, but is %s", WHO, i, what, errors.describe(value))
    end
  end
  return values
end

---A series with the points that can be drawn. `omitted` counts the others.
local function read_series(given, log)
  local series = options.read(WHO, given, SERIES)
  local ys, xs = numbers("'y'", series.y), series.x and numbers("'x'", series.x)
  errors.check(not xs or #xs == #ys, "%s: 'x' has %d numbers, but 'y' has %d", WHO, xs and #xs, #ys)
  local lows, highs = numbers("'low'", series.low or ys), numbers("'high'", series.high or ys)
  errors.check(#lows == #ys and #highs == #ys, "%s: 'low' and 'high' must be as long as 'y'", WHO)
  series.has_band = series.low ~= nil or series.high ~= nil
  series.x, series.y, series.low, series.high = {}, {}, {}, {}
  local function is_drawable(y)
    return math.abs(y) < math.huge and (y > 0 or not log)
  end
  for i, y in ipairs(ys) do
    local x = xs and xs[i] or i
    if math.abs(x) < math.huge and is_drawable(y) then
      local place = #series.x + 1
      series.x[place], series.y[place] = x, y
      series.low[place] = is_drawable(lows[i]) and math.min(lows[i], y) or y
      series.high[place] = is_drawable(highs[i]) and math.max(highs[i], y) or y
    end
  end
  series.omitted = #ys - #series.y
  return series
end

local function extent(all, coordinate)
  local low, high = math.huge, -math.huge
  for _, series in ipairs(all) do
    for _, value in ipairs(series[coordinate]) do
      low, high = math.min(low, value), math.max(high, value)
    end
  end
  return low <= high and low or 0, low <= high and high or 0
end

---The indices of the lowest and highest value in each of `buckets` stretches, so that no spike is lost.
local function thin(values, buckets)
  local kept, size = { 1 }, math.ceil(#values / buckets)
  local function keep(index)
    kept[#kept + 1] = index > kept[#kept] and index or nil
  end
  for first = 1, #values, size do
    local lowest, highest = first, first
    for i = first, math.min(first + size - 1, #values) do
      lowest, highest = values[i] < values[lowest] and i or lowest, values[i] > values[highest] and i or highest
    end
    keep(math.min(lowest, highest))
    keep(math.max(lowest, highest))
  end
  keep(#values)
  return kept
end

local function stroke(index, dashed)
  return ('stroke="%s"%s'):format(plot.colour(index), dashed and ' stroke-dasharray="6 4"' or "")
end

local function position(frame, x, y)
  return frame.left + frame.width * frame.x:place(x), TOP + frame.height * (1 - frame.y:place(y))
end

local function draw_band(parts, frame, series, index)
  local points = {}
  for _, i in ipairs(thin(series.high, frame.width)) do
    points[#points + 1] = ("%.1f,%.1f"):format(position(frame, series.x[i], series.high[i]))
  end
  local lows = thin(series.low, frame.width)
  for i = #lows, 1, -1 do
    points[#points + 1] = ("%.1f,%.1f"):format(position(frame, series.x[lows[i]], series.low[lows[i]]))
  end
  local band = '<polygon fill="%s" fill-opacity="0.18" points="%s"/>'
  parts[#parts + 1] = band:format(plot.colour(index), table.concat(points, " "))
end

local function draw_series(parts, frame, series, index)
  local points = {}
  if series.has_band and #series.y > 0 then
    draw_band(parts, frame, series, index)
  end
  for _, i in ipairs(#series.y > 0 and thin(series.y, frame.width) or {}) do
    local x, y = position(frame, series.x[i], series.y[i])
    points[#points + 1] = ("%.1f,%.1f"):format(x, y)
    if #series.y <= (series.dashed and 1 or MOST_MARKED_POINTS) then
      parts[#parts + 1] = ('<circle cx="%.1f" cy="%.1f" r="1.5" %s/>'):format(x, y, stroke(index))
    end
  end
  local style = stroke(index, series.dashed) .. (#series.y > frame.width and ' class="dense"' or "")
  parts[#parts + 1] = ('<polyline %s points="%s"/>'):format(style, table.concat(points, " "))
end

local function draw_axes(parts, frame, given)
  local left, bottom = frame.left, TOP + frame.height
  for _, tick in ipairs(frame.y.ticks) do
    local y = bottom - frame.height * frame.y:place(tick.value)
    parts[#parts + 1] = ('<path class="grid" d="M%d %.1fh%d"/>'):format(left, y, frame.width)
    parts[#parts + 1] = ('<text x="%d" y="%.1f" text-anchor="end">%s</text>'):format(left - 7, y + 4, tick.label)
  end
  for _, tick in ipairs(frame.x.ticks) do
    local x = left + frame.width * frame.x:place(tick.value)
    parts[#parts + 1] = ('<path class="axis" d="M%.1f %dv4"/>'):format(x, bottom)
    parts[#parts + 1] = ('<text x="%.1f" y="%d">%s</text>'):format(x, bottom + 18, tick.label)
  end
  parts[#parts + 1] = ('<path class="axis" d="M%d %dv%dh%d"/>'):format(left, TOP, frame.height, frame.width)
  parts[#parts + 1] = html.format('<text x="%d" y="%d">%s</text>', left + frame.width / 2, bottom + 37, given.x_label)
  local turned = '<text transform="translate(12 %d) rotate(-90)">%s</text>'
  parts[#parts + 1] = html.format(turned, TOP + frame.height / 2, given.y_label)
end

local function fit_frame(all, given, width, height)
  local x_low, x_high = extent(all, "x")
  local y_low, y_high = extent(all, "low"), select(2, extent(all, "high"))
  local frame = { x = axis.fit(x_low, x_high, false, 0), y = axis.fit(y_low, y_high, given.log, 0.04) }
  local longest = 2
  for _, tick in ipairs(frame.y.ticks) do
    longest = math.max(longest, #tick.label)
  end
  frame.left = 10 + DIGIT_WIDTH * longest + (given.y_label == "" and 0 or 20)
  frame.width, frame.height = width - frame.left - RIGHT, height - TOP - BOTTOM
  return frame
end

local function legend(all, log)
  local items, omitted = {}, 0
  for i, series in ipairs(all) do
    local sample = ('<svg viewBox="0 0 26 8"><polyline %s points="0,4 26,4"/></svg>'):format(stroke(i, series.dashed))
    items[#items + 1] = series.name and "<span>" .. sample .. html.escape(series.name) .. "</span>"
    omitted = omitted + series.omitted
  end
  if omitted > 0 then
    local reason = log and "finite and above 0" or "finite"
    items[#items + 1] = ("<span>(left out for not being %s: %d)</span>"):format(reason, omitted)
  end
  return #items > 0 and '<div class="legend">' .. table.concat(items) .. "</div>" or ""
end

---@class neap.Series
---@field y number[]|neap.Tensor
---@field x (number[]|neap.Tensor)? 1, 2, 3, if absent
---@field name string?
---@field dashed boolean?
---@field low (number[]|neap.Tensor)? with `high`, a band around the line
---@field high (number[]|neap.Tensor)?

---@class neap.Plot
---@field series neap.Series[]
---@field title string?
---@field x_label string?
---@field y_label string?
---@field log boolean? for the y axis

---A checked description, its series as lists of the points that can be drawn, and the axes that fit those.
---@param description neap.Plot
---@param width integer
---@param height integer
---@return neap.Plot
---@return table[] series
---@return { x: neap.Axis, y: neap.Axis } frame
function plot.read(description, width, height)
  local given, all = options.read(WHO, description, PLOT), {}
  errors.check(#given.series > 0, "%s: 'series' must be a list of tables, each with a 'y'", WHO)
  for i, series in ipairs(given.series) do
    all[i] = read_series(series, given.log)
  end
  return given, all, fit_frame(all, given, width, height)
end

---@param index integer of a series
---@return string as in "#2563c9"
function plot.colour(index)
  return COLOURS[(index - 1) % #COLOURS + 1]
end

---@param description neap.Plot
---@param width integer
---@param height integer
---@return string html
function plot.draw(description, width, height)
  local given, all, frame = plot.read(description, width, height)
  local opening = '<svg class="plot" viewBox="0 0 %d %d" role="img" aria-label="%s">'
  local parts = { html.format(opening, width, height, given.title) }
  draw_axes(parts, frame, given)
  for i, series in ipairs(all) do
    draw_series(parts, frame, series, i)
  end
  return table.concat(parts) .. "</svg>" .. legend(all, given.log)
end

local WIDTH, HEIGHT, LINE_HEIGHT = 640, 300, 24

-- An SVG that is put straight into a page styles the whole page, so each rule names this one.
local SVG = [[
<svg xmlns="http://www.w3.org/2000/svg" class="neap" width="%d" height="%d" font-family="sans-serif" font-size="12">
<style>
.neap text { fill: #606878; } .neap .plot { text-anchor: middle; } .neap .grid { stroke: #eceff4; }
.neap .axis { fill: none; stroke: #a9b1bf; } .neap circle { stroke-width: 3; }
.neap polyline { fill: none; stroke-width: 2; stroke-linejoin: round; } .neap .dense { stroke-width: 1; }
</style>
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="50%%" y="17" text-anchor="middle" font-size="14" font-weight="bold">%s</text>
]]

---A picture that needs no page around it: it holds its title, its legend and its style.
---@param description neap.Plot
---@return string
function plot.svg(description)
  local given, all = plot.read(description, WIDTH, HEIGHT)
  local top = given.title == "" and 0 or LINE_HEIGHT
  local place = ('<svg y="%d" width="%d" height="%d"'):format(top, WIDTH, HEIGHT)
  local parts = { (plot.draw(description, WIDTH, HEIGHT):match "^.-</svg>":gsub("^<svg", place)) }
  local x, y = math.huge, top + HEIGHT - LINE_HEIGHT / 2
  for i, series in ipairs(all) do
    local label = (series.name or "") .. (series.omitted > 0 and (" (%d left out)"):format(series.omitted) or "")
    if label ~= "" then
      local width = 50 + 7 * #label
      x, y = x + width > WIDTH and 60 or x, x + width > WIDTH and y + LINE_HEIGHT or y
      local key = '<polyline %s points="%d,%d %d,%d"/><text x="%d" y="%d">%s</text>'
      parts[#parts + 1] = key:format(stroke(i, series.dashed), x, y, x + 22, y, x + 28, y + 4, html.escape(label))
      x = x + width
    end
  end
  return html.format(SVG, WIDTH, y + LINE_HEIGHT / 2, given.title) .. table.concat(parts) .. "</svg>"
end

return plot
