-- How clouds look: from a camera over a landscape, which stands under a layer or back from separate clouds.

local device = require "neap.device"
local errors = require "neap.errors"
local native = require "neap.native.clouds"

local clouds = {}

local ASPECT, USUAL_SIZE, SAMPLED_FRAMES = 16 / 9, 640, 9

-- The picture's width on a plane at distance 1.
local LAYER_WIDTH, PARCELS_WIDTH = 1.25, 1.1

---A box that holds the clouds of some frames, as they drift with the wind.
local function extent(footage, frames)
  local low, high, count = {}, {}, math.min(#frames, SAMPLED_FRAMES)
  for i = 1, count do
    local sky = footage.sky(frames[math.floor((i - 1) * (#frames - 1) / math.max(count - 1, 1)) + 1])
    local from, to = native.bounds(sky)
    for axis, drift in ipairs(to[2] > 0 and { sky.wind_x * sky.time, 0, sky.wind_z * sky.time } or {}) do
      low[axis] = math.min(low[axis] or math.huge, from[axis] - drift)
      high[axis] = math.max(high[axis] or -math.huge, to[axis] - drift)
    end
  end
  return low[1] and low or { 0, 0, 0 }, high[1] and high or { 0, 1000, 0 }
end

---The middle of the clouds, and the distance from which they fill the picture.
local function framing(footage, frames, o)
  local low, high = extent(footage, frames)
  local pitch, half = math.rad(o.elevation), math.atan(PARCELS_WIDTH / ASPECT / 2)
  local function distance_for(height, edge)
    local slope = math.tan(math.min(math.max(pitch + edge * half, -1.5), 1.5))
    return slope * edge > 0.02 and (height - o.altitude) / slope or 0
  end
  local across = math.max(high[1] - low[1], high[3] - low[3]) / PARCELS_WIDTH
  local distance = math.max(across, distance_for(high[2], 0.85), distance_for(low[2], -0.8))
  return (low[1] + high[1]) / 2, (low[3] + high[3]) / 2, distance
end

---@param footage neap.Footage
---@param frames integer[]
---@param o table the options of neap.render
---@return neap.Look
function clouds.look(footage, frames, o)
  for _, name in ipairs { "field", "range", "colours", "streamlines", "window", "slice" } do
    errors.check(not o[name], "neap.render: clouds take no '%s'", name)
  end
  local is_layer, x, z, distance = footage.sky(frames[1]).tile > 0, 0, 0, 0
  if not is_layer then
    x, z, distance = framing(footage, frames, o)
  end
  local camera = { y = o.altitude, pitch = o.elevation, sun_elevation = o.sun[2], normals = o.normals }
  camera.width, camera.opacity, camera.exposure =
    (is_layer and LAYER_WIDTH or PARCELS_WIDTH) / o.zoom, o.opacity, o.exposure
  camera.on_gpu = device.read("neap.render", o.device)
  local width = o.size or USUAL_SIZE
  local function draw(frame, progress)
    local sky = footage.sky(frame)
    camera.azimuth = o.azimuth + o.orbit * progress
    camera.sun_azimuth = o.azimuth + o.sun[1]
    camera.x = x + distance * math.sin(math.rad(camera.azimuth)) + (is_layer and 0 or sky.wind_x * sky.time)
    camera.z = z + distance * math.cos(math.rad(camera.azimuth)) + (is_layer and 0 or sky.wind_z * sky.time)
    return native.draw(sky, camera, width, math.floor(width / ASPECT + 0.5))
  end
  return { draw = draw, title = "clouds", bar = {}, is_dark = true }
end

return clouds
