-- A plot's axis: the range that it covers, and round numbers to mark on it.

local axis = {}

local WANTED_TICKS = 6

---@class neap.Axis
---@field low number
---@field high number
---@field log boolean
---@field ticks { value: number, label: string }[]
local Axis = {}
Axis.__index = Axis

---Where a value lies, from 0 at the low end to 1 at the high.
---@param value number
---@return number
function Axis:place(value)
  if self.log then
    return (math.log(value) - math.log(self.low)) / (math.log(self.high) - math.log(self.low))
  end
  return (value / 2 - self.low / 2) / (self.high / 2 - self.low / 2)
end

local function label(value, digits)
  if value % 1 == 0 and math.abs(value) < 1e7 then
    return ("%d"):format(value)
  end
  return (("%%.%dg"):format(digits):format(value):gsub("e%+?(%-?)0*", "e%1"))
end

---The multiples of 1, 2 or 5 times a power of ten that lie in the range.
local function even_ticks(low, high)
  local rough = high / WANTED_TICKS - low / WANTED_TICKS
  local power = 10 ^ math.floor(math.log10(rough))
  local step = power * (rough > 7 * power and 10 or rough > 3 * power and 5 or rough > 1.4 * power and 2 or 1)
  local digits = math.max(3, math.ceil(math.log10(math.max(-low, high) / step)) + 1)
  local ticks = {}
  for multiple = math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) do
    ticks[#ticks + 1] = { value = multiple * step, label = label(multiple * step, digits) }
  end
  return ticks
end

---Powers of ten, thinned if there are many, and with their doubles and fivefolds if there are few.
local function log_ticks(low, high)
  local decades, ticks = math.log10(high) - math.log10(low), {}
  local skip = math.ceil(decades / (WANTED_TICKS + 1))
  for exponent = math.floor(math.log10(low)), math.ceil(math.log10(high)) do
    for _, factor in ipairs(decades < 3 and { 1, 2, 5 } or { 1 }) do
      local value = factor * 10 ^ exponent
      if value >= low and value <= high and exponent % skip == 0 then
        ticks[#ticks + 1] = { value = value, label = label(value, 3) }
      end
    end
  end
  return #ticks >= 3 and ticks or even_ticks(low, high)
end

---An axis for values from `low` to `high`, which for a logarithmic one are above 0.
---@param low number
---@param high number
---@param log boolean
---@param margin number the share of the range to add at each end, though not below zero
---@return neap.Axis
function axis.fit(low, high, log, margin)
  local size = math.max(math.abs(low), math.abs(high))
  if size < 1e-280 then
    low, high, log = 0, 1, false
  elseif high - low <= 1e-12 * size then
    low, high = low - 0.1 * size, high + 0.1 * size
  end
  if log then
    local factor = math.exp(margin * (math.log(high) - math.log(low)))
    low, high = math.max(low / factor, 1e-307), math.min(high * factor, 1e308)
  else
    local extra = margin * high - margin * low
    low, high = math.max(low - extra, low >= 0 and 0 or -1e308), math.min(high + extra, 1e308)
  end
  return setmetatable({ low = low, high = high, log = log, ticks = (log and log_ticks or even_ticks)(low, high) }, Axis)
end

return axis
