-- What the validation cases measure flows with.

local grid = require "neap.grid"

local measures = {}

---Steps a world up to a time, and yields each state.
---@param world neap.World
---@param state neap.State
---@param finish number
---@return fun(): neap.State?
function measures.states(world, state, finish)
  return function()
    if state.time < finish - world.dt / 2 then
      state = world:step(state)
      return state
    end
  end
end

---The state at a time.
---@param world neap.World
---@param state neap.State
---@param finish number
---@return neap.State
function measures.run(world, state, finish)
  for later in measures.states(world, state, finish) do
    state = later
  end
  return state
end

---The angular frequency of a signal that starts from rest, by the third time that it returns there, within 100 steps.
---@param world neap.World
---@param signal fun(position: neap.Tensor): number of the particles
---@return number
function measures.frequency(world, signal)
  local start = world:initial()
  local rest, before, crossings = signal(start.particles.position), 0, 0
  for state in measures.states(world, start, 100 * world.dt) do
    local now = signal(state.particles.position) - rest
    crossings = crossings + (now * before < 0 and 1 or 0)
    if crossings == 3 then
      return 3 * math.pi / (state.time - world.dt * now / (now - before))
    end
    before = now
  end
  return 0
end

---A coarser world's state at a time, as the initial state of a world. That skips most of a slow start.
---@param world neap.Fluid
---@param finish number
---@return neap.State
function measures.warmed(world, finish)
  local cells = world.domain.cells
  local coarse = world:with { cells = { cells[1] / 2, cells[2] / 2 } }
  return world:initial { velocity = grid.resample(measures.run(coarse, coarse:initial(), finish).velocity, cells) }
end

---@class neap.Cycles
---@field count integer
---@field period number the mean
---@field amplitude number half the range of the last cycle, or of the second half if there is none
---@field irregularity number the range of the cycles' periods or amplitudes over their mean, whichever is larger

---@param values number[]
---@param first integer
---@param last integer
---@return number mean
---@return number range
local function summarise(values, first, last)
  local sum, low, high = 0, math.huge, -math.huge
  for i = first, last do
    sum, low, high = sum + values[i], math.min(low, values[i]), math.max(high, values[i])
  end
  return sum / (last - first + 1), high - low
end

---The cycles of a signal, from one upward crossing of its mean to the next.
---@param values number[]
---@param dt number between them
---@return neap.Cycles
function measures.cycles(values, dt)
  local mean, periods, amplitudes = summarise(values, 1, #values), {}, {}
  local start, start_index
  for i = 2, #values do
    if values[i - 1] < mean and values[i] >= mean then
      local crossing = i - (values[i] - mean) / (values[i] - values[i - 1])
      if start then
        periods[#periods + 1] = (crossing - start) * dt
        amplitudes[#amplitudes + 1] = select(2, summarise(values, start_index, i)) / 2
      end
      start, start_index = crossing, i
    end
  end
  local period, period_range = summarise(periods, 1, #periods)
  local amplitude, amplitude_range = summarise(amplitudes, 1, #amplitudes)
  return {
    count = #periods,
    period = period,
    amplitude = amplitudes[#amplitudes] or select(2, summarise(values, math.ceil(#values / 2), #values)) / 2,
    irregularity = math.max(period_range / period, amplitude_range / amplitude),
  }
end

---@class neap.Core
---@field x number in samples, from 0
---@field y number
---@field strength number

---Whether a peak is joined to another by a ridge that never falls to half its height.
---@param rows number[][]
---@param peak neap.Core
---@param other neap.Core
---@return boolean
local function is_joined(rows, peak, other)
  local steps = math.max(math.abs(peak.x - other.x), math.abs(peak.y - other.y))
  for step = 1, steps - 1 do
    local x, y = peak.x + (other.x - peak.x) * step / steps, peak.y + (other.y - peak.y) * step / steps
    if rows[math.floor(y + 1.5)][math.floor(x + 1.5)] < peak.strength / 2 then
      return false
    end
  end
  return true
end

---The separate vortices of positive sign, strongest first: the peaks of at least 0.3 of the highest, between which the
---vorticity falls below half of the lower.
---@param vorticity neap.Tensor [y, x]
---@return neap.Core[]
function measures.cores(vorticity)
  local rows, least, peaks, cores = vorticity:totable(), 0.3 * vorticity:max():item(), {}, {}
  for y = 2, #rows - 1 do
    local below, row, above = rows[y - 1], rows[y], rows[y + 1]
    for x = 2, #row - 1 do
      local value = row[x]
      if value > least and value >= math.max(row[x - 1], row[x + 1], below[x], above[x]) then
        peaks[#peaks + 1] = { x = x - 1, y = y - 1, strength = value }
      end
    end
  end
  table.sort(peaks, function(a, b)
    return a.strength > b.strength
  end)
  for _, peak in ipairs(peaks) do
    local is_separate = true
    for _, core in ipairs(cores) do
      is_separate = is_separate and not is_joined(rows, peak, core)
    end
    cores[#cores + 1] = is_separate and peak or nil
  end
  return cores
end

return measures
