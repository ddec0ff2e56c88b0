-- Time maps: which moment of the input each output frame shows.

local curves = require "neap.retime.curve"
local disk = require "neap.disk"
local errors = require "neap.errors"
local options = require "neap.options"
local text = require "neap.text"

local timing = {}

local MAX_FRAMES = 1e6

-- A time this close to a key is that key, so that a speed of 0.333333 still meets every third frame.
local ON_KEY = 1e-4

---@class neap.RetimeMoment
---@field frame integer of the output
---@field keys integer[] the one input frame that it falls on, or the two that it lies between
---@field share number of the way from the first key to the second
---@field rate number input frames for each output frame
---@field velocity number what velocities are multiplied by

---@alias neap.Range { first: integer, last: integer, step: integer }

local function linear(range, speed)
  local start = speed < 0 and range.last or range.first
  local count = speed == 0 and range.last - range.first or (range.last - range.first + ON_KEY) / math.abs(speed)
  return function(frame)
    return start + (frame - range.first) * speed, speed
  end,
    range.first,
    range.first + math.floor(count)
end

---Without frames to go by, a function runs from the first input frame until it leaves the input, or returns nil.
local function of_function(fn, range, o, refuse)
  local function time_at(frame)
    local time = errors.call(fn, frame)
    return time and options.expect("the curve", ("the input frame of output frame %g"):format(frame), time, "number")
  end
  local last = range.first
  while not o.frames do
    local time = time_at(last + 1)
    if not (time and time >= range.first - ON_KEY and time <= range.last + ON_KEY) then
      break
    end
    last = last + 1
    if last - range.first > MAX_FRAMES / 10 then
      refuse "the curve never leaves the input's frames, so 'frames' must say where to stop"
    end
  end
  return function(frame)
    local time = time_at(frame) or refuse("the curve gives no input frame for output frame %d", frame)
    -- At the ends of its domain a function may have nothing to say, and one side has to do.
    local sides = {}
    for i, step in ipairs { -0.25, 0.25 } do
      local ok, found = errors.try(time_at, frame + step)
      sides[i] = ok and found and { step, found } or { 0, time }
    end
    return time, (sides[2][2] - sides[1][2]) / math.max(sides[2][1] - sides[1][1], 0.25)
  end,
    range.first,
    last
end

local function of_curve(curve, range, o, refuse)
  local origin = type(curve) == "string" and curve or "the curve"
  if type(curve) == "string" and disk.extension(curve) == ".lua" then
    local chunk, problem = load(text.unmarked(disk.read(curve)), "@" .. curve, "t")
    curve = errors.call(chunk or error(problem, 0))
    errors.check(type(curve) == "function" or type(curve) == "table", "%s: must return a function, or keys", origin)
  end
  if type(curve) == "function" then
    return of_function(curve, range, o, refuse)
  end
  local at, first, last = curves.through(type(curve) == "string" and curves.read(curve) or curve, origin)
  local is_beyond = o.frames and (o.frames[1] < first or o.frames[2] > last)
  if is_beyond and not o.hold then
    refuse("%s covers output frames %g to %g; 'hold' would keep its ends beyond them", origin, first, last)
  end
  return at, math.ceil(first), math.floor(last)
end

local function map_of(range, o, refuse)
  if o.curve then
    return of_curve(o.curve, range, o, refuse)
  elseif o.freeze then
    return function()
      return o.freeze, 0
    end, range.first, range.last
  end
  return linear(range, o.fps and o.fps[1] / o.fps[2] or o.speed or 1)
end

local function moment_of(frame, time, rate, range, o, refuse)
  local count = (range.last - range.first) / range.step + 1
  if o.reverse then
    time, rate = range.first + range.last - time, -rate
  end
  local place = (time - range.first) / range.step
  place = math.abs(place - math.floor(place + 0.5)) <= ON_KEY and math.floor(place + 0.5) or place
  if o.cycle then
    place = place % count
  elseif (place < 0 or place > count - 1) and o.hold then
    place, rate = math.max(0, math.min(place, count - 1)), 0
  elseif place < 0 or place > count - 1 then
    local format = "output frame %d would show input frame %s, but the input runs from %d to %d; see 'hold' and 'cycle'"
    refuse(format, frame, text.rounded(time), range.first, range.last)
  end
  local before, share = math.floor(place), place % 1
  return {
    frame = frame,
    keys = { range.first + before * range.step, share > 0 and range.first + (before + 1) % count * range.step or nil },
    share = share,
    rate = rate + 0,
    -- Another frame rate shows the same seconds, so speeds stay as they are.
    velocity = (o.fps and rate * o.fps[2] / o.fps[1] or rate) + 0,
  }
end

---The output frames that were asked for, in order, and the first and last of the whole output.
---@param range neap.Range of the input
---@param o neap.RetimeOptions
---@param refuse fun(format: string, ...: any)
---@return neap.RetimeMoment[]
---@return integer[] whole
function timing.moments(range, o, refuse)
  local at, start, finish = map_of(range, o, refuse)
  local first, last = unpack(o.frames or { start, finish })
  if last - first >= MAX_FRAMES then
    refuse("that would be %.3g frames, but the most is %d", last - first + 1, MAX_FRAMES)
  elseif last < first then
    refuse "the curve covers no whole output frame"
  end
  local moments, count, shard, shards = {}, last - first + 1, unpack(o.shard or { 1, 1 })
  for frame = first, last do
    local time, rate = at(frame)
    local moment = moment_of(frame, time, rate, range, o, refuse)
    -- Neighbouring frames share their keys' work, so a shard is one run of them.
    if math.floor((frame - first) * shards / count) == shard - 1 then
      moments[#moments + 1] = moment
    end
  end
  return moments, { math.min(start, first), math.max(finish, last) }
end

return timing
