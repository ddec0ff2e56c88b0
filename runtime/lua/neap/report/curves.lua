-- The plots that a report makes by itself: one for each measurement of each named loop.

local metrics = require "neap.run.metrics"

local curves = {}

-- A curve that falls by this factor, as a loss does, gets a logarithmic axis.
local LOG_RATIO = 10

local function axis_of(row)
  for _, name in ipairs(metrics.AXES) do
    if type(row[name]) == "number" then
      return name
    end
  end
end

---Starts a new series where x goes back, as it does when a second loop logs under the same name.
local function add_point(curve, x, y)
  local series = curve.series[#curve.series]
  x = x or (series and #series.x + 1 or 1)
  if not series or x < series.x[#series.x] then
    series = { x = {}, y = {} }
    curve.series[#curve.series + 1] = series
  end
  series.x[#series.x + 1], series.y[#series.y + 1] = x, y
end

local function has_fallen(curve)
  local first, lowest = curve.series[1].y[1], math.huge
  for _, series in ipairs(curve.series) do
    for _, y in ipairs(series.y) do
      lowest = math.min(lowest, y)
    end
  end
  return lowest > 0 and first > LOG_RATIO * lowest
end

---@param rows neap.Metrics
---@return neap.Plot[]
function curves.of(rows)
  local plots, by_title, names = {}, {}, rows:measurements()
  rows:each(function(row, loop)
    local axis = axis_of(row)
    for _, name in ipairs(names) do
      if type(row[name]) == "number" then
        local title = loop and not name:find(loop, 1, true) and loop .. ": " .. name or name
        if not by_title[title] then
          by_title[title] = { title = title, x_label = axis or "row", series = {} }
          plots[#plots + 1] = by_title[title]
        end
        add_point(by_title[title], row[axis], row[name])
      end
    end
  end)
  for _, curve in ipairs(plots) do
    curve.log = has_fallen(curve)
  end
  return plots
end

return curves
