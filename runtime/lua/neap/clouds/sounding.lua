-- Soundings: the air by height, in a CSV file. Columns are found by their names, and units by what follows those or
-- stands in the line below them.

local atmosphere = require "neap.clouds.atmosphere"
local csv = require "neap.csv"
local errors = require "neap.errors"
local text = require "neap.text"

local sounding = {}

-- Each unit's factor and offset.
local LENGTHS = { m = { 1 }, metres = { 1 }, meters = { 1 }, gpm = { 1 }, km = { 1000 }, ft = { 0.3048 } }
local DEGREES = { c = { 1 }, celsius = { 1 }, k = { 1, -273.15 }, kelvin = { 1, -273.15 }, f = { 5 / 9, -160 / 9 } }
local KNOT = { 1852 / 3600 }
local SPEEDS = { ms = { 1 }, kmh = { 1 / 3.6 }, mph = { 0.44704 }, kt = KNOT, kts = KNOT, knot = KNOT, knots = KNOT }
LENGTHS.feet = LENGTHS.ft

-- The names are in lower case, without spaces or marks. The first unit is taken where none is given.
local QUANTITIES = {
  { "height", "geopotentialheight height altitude hght alt z y", LENGTHS, "m" },
  { "dew_point", "dewpointtemperature dewpoint dwpt td", DEGREES, "c" },
  { "temperature", "airtemperature temperature temp t", DEGREES, "c" },
  { "humidity", "relativehumidity humidity relh rh", { percent = { 0.01 }, fraction = { 1 } } },
  { "pressure", "pressure pres p", { hpa = { 100 }, mb = { 100 }, mbar = { 100 }, kpa = { 1000 }, pa = { 1 } }, "hpa" },
  { "direction", "winddirection direction drct wdir", { deg = { 1 }, degree = { 1 }, degrees = { 1 } }, "deg" },
  { "speed", "sknt", SPEEDS, "knot" },
  { "east", "windx windu uwind u", SPEEDS, "ms" },
  { "north", "windv vwind v", SPEEDS, "ms" },
  { "south", "windz", SPEEDS, "ms" },
  { "speed", "windspeed speed sped wspd wind", SPEEDS, "ms" },
}

local GAPS = { [""] = true, nan = true, na = true, ["n/a"] = true }

local function plain(words)
  return (words:lower():gsub("%%", "percent"):gsub("%W", ""):gsub("deg([cfk])$", "%1"))
end

---The quantity that a column's name starts with, and the rest of the name. A rest that is no unit must be set apart,
---so that "time" is no temperature.
local function quantity_of(name)
  for _, quantity in ipairs(QUANTITIES) do
    for alias in quantity[2]:gmatch "%w+" do
      local rest = plain(name):match("^" .. alias .. "(.*)")
      if rest and (rest == "" or quantity[3][rest] or plain(name:match "^(.-)[([]" or "") == alias) then
        return quantity, rest
      end
    end
  end
end

---Each quantity's values by row, in SI and °C. A value of -999 or less is a gap too.
local function read_columns(sheet)
  local columns = {}
  for column, name in ipairs(sheet.names) do
    local quantity, unit = quantity_of(name)
    if quantity then
      local values, largest = {}, 0
      errors.check(not columns[quantity[1]], "%s: two columns give the %s", sheet.path, quantity[1]:gsub("_", " "))
      for row, cells in ipairs(sheet.rows) do
        if quantity[3].percent and (cells[column] or ""):find "%%$" then -- as a spreadsheet formats a share
          cells[column], unit = cells[column]:match "^(.-)%s*%%$", "percent"
        end
        local value = not GAPS[(cells[column] or ""):lower()] and sheet:number(row, column)
        values[row] = value and value > -999 and value or nil
        largest = math.max(largest, values[row] or 0)
      end
      unit = unit ~= "" and unit or plain(sheet.units and sheet.units[column] or "")
      unit = unit ~= "" and unit or quantity[4] or largest > 1 and "percent" or "fraction"
      local scale = quantity[3][unit]
      errors.check(
        scale,
        "%s: the column '%s' has a unit that is not known, '%s'",
        sheet.path,
        text.printable(name),
        unit
      )
      for row, value in pairs(values) do
        values[row] = value * scale[1] + (scale[2] or 0)
      end
      columns[quantity[1]] = next(values) and values
    end
  end
  return columns
end

---The rows that have a height, from the lowest up.
local function rising_rows(sheet, heights)
  local rows = {}
  for row = 1, #sheet.rows do
    rows[#rows + 1] = heights[row] and row or nil
  end
  local sign, ordered = rows[1] and heights[rows[#rows]] < heights[rows[1]] and -1 or 1, {}
  for i, row in ipairs(rows) do
    local before = heights[rows[i - 1] or row]
    local message = "%s:%d: the heights must be in order, but %g m follows %g"
    errors.check(sign * (heights[row] - before) >= 0, message, sheet.path, sheet.rows[row].line, heights[row], before)
    ordered[sign > 0 and i or #rows + 1 - i] = row
  end
  return ordered
end

---A line through points of height and value, which stays level past its ends.
local function interpolate(points, ground)
  return function(height)
    local low, high = 1, #points
    height = math.min(math.max(height + ground, points[low][1]), points[high][1])
    while high - low > 1 do
      local middle = math.floor((low + high) / 2)
      low, high = unpack(points[middle][1] <= height and { middle, high } or { low, middle })
    end
    local from, to = points[low], points[high]
    return to[1] > from[1] and from[2] + (to[2] - from[2]) * (height - from[1]) / (to[1] - from[1]) or from[2]
  end
end

---The wind along x and z. North is -z, and a direction is where the wind comes from; without one, the west.
local function wind_in(value)
  if value "east" or value "north" or value "south" then
    return value "east" or 0, value "south" or -(value "north" or 0)
  elseif value "speed" and value "direction" ~= nil then
    local angle = math.rad(value "direction" or 270)
    return -value "speed" * math.sin(angle), value "speed" * math.cos(angle)
  end
end

---@param path string
---@return neap.AirProfile
---@return (fun(height: number): number, number)? wind along x and z
---@return number? pressure at the ground, which is the lowest row with a temperature
function sounding.read(path)
  local sheet = csv.read(path)
  local columns = read_columns(sheet)
  if not (columns.height and columns.temperature and (columns.dew_point or columns.humidity)) then
    local message = "%s: a sounding needs the columns height, temperature, and dew_point or humidity, but has %s"
    errors.raise(message, path, text.printable(table.concat(sheet.names, ", ")))
  end
  local points, pressure = { temperature = {}, humidity = {}, x = {}, z = {} }, nil
  for _, row in ipairs(rising_rows(sheet, columns.height)) do
    local function value(name) -- false without the column, and nil in a gap
      return columns[name] ~= nil and columns[name][row]
    end
    local function check(name, found)
      local fault = found and atmosphere.fault(name, found)
      errors.check(not fault, "%s:%d: the %s %s", path, sheet.rows[row].line, (name:gsub("_", " ")), fault)
      return found
    end
    local temperature, dew_point = check("temperature", value "temperature"), check("dew_point", value "dew_point")
    local humidity = temperature and dew_point and atmosphere.humidity(temperature, dew_point)
    errors.check((humidity or 0) < 1.05, "%s:%d: the dew point is above the temperature", path, sheet.rows[row].line)
    local is_underground = not (temperature or points.temperature[1])
    local message = "%s:%d: the ground's row has no temperature"
    errors.check(not (is_underground and (dew_point or value "humidity")), message, path, sheet.rows[row].line)
    humidity = humidity or value "humidity"
    local x, z = wind_in(value)
    local found = { temperature = temperature, x = check("wind", x), z = check("wind", z) }
    found.humidity = check("humidity", humidity and humidity < 1.05 and math.min(humidity, 1) or humidity)
    for name, list in pairs(points) do
      list[#list + 1] = found[name] and { value "height", found[name] } or nil
    end
    pressure = temperature and #points.temperature == 1 and value "pressure" or pressure
  end
  local first, last = points.temperature[1], points.temperature[#points.temperature]
  errors.check(first and points.humidity[1], "%s: no row has a height, a temperature and a humidity", path)
  local message = "%s: the heights span %g m, and need at least 100; name their unit, and leave out thousands marks"
  errors.check(last[1] - first[1] >= 100, message, path, last[1] - first[1])
  local is_plausible = not pressure or pressure >= 3e4 and pressure <= 12e4
  errors.check(is_plausible, "%s: the pressure at the ground reads as %g Pa; name its unit", path, pressure)
  local at = {}
  for name, list in pairs(points) do
    at[name] = list[1] and interpolate(list, first[1])
  end
  local function profile(height)
    return at.temperature(height), at.humidity(height)
  end
  local function wind(height)
    return at.x(height), at.z(height)
  end
  return profile, at.x and wind, pressure
end

return sounding
