-- How footage looks: which field is shown, on what scale, and as a plane or as a volume. A look is chosen once, from a
-- few frames, so that a movie keeps it throughout.

local errors = require "neap.errors"
local native = require "neap.native.render"
local tensor = require "neap.native.tensor"

local looks = {}

---@class neap.Look
---@field draw fun(frame: integer, progress: number): neap.Tensor `progress` runs from 0 towards 1 over a movie
---@field title string
---@field bar { colours: neap.ColourMap?, low: number?, high: number? }
---@field is_dark boolean

local SAMPLED_FRAMES, AMBIENT_KELVIN = 9, 300
local TITLES = { speed = "speed (m/s)", vorticity = "vorticity (1/s)", temperature = "temperature (K)" }
local COLOURS = { density = "smoke", speed = "ocean", temperature = "fire", flame = "fire" }

-- A scale holds this share of a field's values, and so is not set by a boundary layer or a source.
local SHARES = { vorticity = 0.96, other = 0.995 }

---The least and the most of a field over some of the frames, and a magnitude that most of it stays under.
local function survey(footage, name, frames)
  local low, high, typicals, count = math.huge, -math.huge, {}, math.min(#frames, SAMPLED_FRAMES)
  for i = 1, count do
    local values = footage:read(name, frames[math.floor((i - 1) * (#frames - 1) / math.max(count - 1, 1)) + 1])
    typicals[i] = native.typical(values, #footage.shape == 2 and SHARES[name] or SHARES.other)
    low, high = math.min(low, values:min():item()), math.max(high, values:max():item())
    tensor.release_temporaries()
  end
  table.sort(typicals)
  local typical = typicals[math.ceil(0.75 * count)]
  return low, high, typical > 0 and typical or typicals[count]
end

local function round_up(value)
  local step = 10 ^ math.floor(math.log10(value) - 1)
  return math.ceil(value / step - 1e-3) * step
end

---The ends of a field's scale, and whether it has both signs. A little of the other sign is taken for overshoot.
local function fit(footage, name, frames, range)
  if range then
    return range[1], range[2], range[1] < 0 and range[2] > 0
  end
  local low, high, typical = survey(footage, name, frames)
  local top = typical > 0 and round_up(typical) or 1
  if low < -0.1 * high and low < 0 or name == "vorticity" and #footage.shape == 2 then
    return -top, top, true
  elseif low > 0.5 * high and high - low > 1e-5 * high then
    return low, high, false
  end
  return 0, top, false
end

local function holds(footage, name, frames)
  return footage:has(name) and select(3, survey(footage, name, frames)) > 0
end

---Fire, or else smoke, or else the flow itself.
local function default_field(footage, frames)
  if footage:has(footage.heat or "temperature") and holds(footage, "flame", frames) then
    return "fire"
  end
  for _, name in ipairs { "density", "vorticity", "speed" } do
    if holds(footage, name, frames) then
      return name
    end
  end
  return footage.names[footage.names[1] == "solid" and #footage.names or 1]
end

local function dimensions(size, aspect)
  local width, height = size * math.min(aspect, 1), size / math.max(aspect, 1)
  return math.max(1, math.floor(width + 0.5)), math.max(1, math.floor(height + 0.5))
end

---Without a `size`, about this many pixels.
local function default_size(aspect, pixels)
  return math.min(1024, math.floor(math.sqrt(pixels * math.max(aspect, 1 / aspect))))
end

local function read_window(footage, given)
  local rows, columns = unpack(footage.shape)
  if not given then
    return 0, 0, columns, rows
  end
  local dx = footage.dx
  local left, bottom = math.max(given[1] / dx, 0), math.max(given[2] / dx, 0)
  local right, top = math.min(given[3] / dx, columns), math.min(given[4] / dx, rows)
  local message = "neap.render: 'window' holds no part of the field, which is %g by %g"
  errors.check(left < right and bottom < top, message, columns * dx, rows * dx)
  return left, bottom, right, top
end

looks.round_up, looks.dimensions, looks.default_size, looks.read_window =
  round_up, dimensions, default_size, read_window

local function plane_look(footage, name, frames, o)
  name = name == "fire" and (footage.heat and "flame" or "temperature") or name
  errors.check(not o.streamlines or footage:has "velocity", "neap.render: streamlines need a velocity")
  local low, high, is_signed = fit(footage, name, frames, o.range)
  local plane = { low = low, high = high }
  plane.colours = o.colours or is_signed and "diverging" or COLOURS[name] or "sequential"
  plane.left, plane.bottom, plane.right, plane.top = read_window(footage, o.window)
  local across, up = plane.right - plane.left, plane.top - plane.bottom
  local size = o.size or default_size(across / up, math.min(math.max(16 * across * up, 150e3), 260e3))
  local function draw(frame)
    plane.values = footage:read(name, frame)
    plane.solid = name ~= "solid" and footage:has "solid" and footage:read("solid", frame)
    plane.velocity = o.streamlines and footage:read("velocity", frame)
    return native.plane(plane, dimensions(size, across / up))
  end
  return { draw = draw, title = TITLES[name] or name, bar = plane, is_dark = plane.colours ~= "diverging" }
end

-- Each sets a volume up, and returns what fills in a frame's fields, and the legend's bar. An optical depth or a
-- radiance is stated for a path as long as `side`, so that a finer grid gives the same picture.

local function smoke(volume, footage, frames, o, side)
  local _, high = fit(footage, "density", frames, o.range)
  volume.extinction, volume.albedo = 36 * o.opacity / (high * side), 0.7
  return function(frame)
    volume.density = footage:read("density", frame)
  end, {}
end

local function fire(volume, footage, frames, o, side)
  local heat = footage.heat or "temperature"
  local _, hottest = fit(footage, heat, frames, o.range)
  local _, densest = fit(footage, footage:has "density" and "density" or heat, frames)
  volume.ambient, volume.hottest, volume.emission = AMBIENT_KELVIN, hottest, 90 * o.exposure / side
  volume.extinction, volume.albedo, volume.sunlight = 17 * o.opacity / (densest * side), 0.2, 0.45 * o.exposure
  return function(frame)
    volume.density = footage:has "density" and footage:read("density", frame)
    volume.temperature = footage:read(heat, frame)
    -- Hot gas goes on glowing, more faintly, after the fuel has burnt.
    volume.flame = footage:has "flame" and footage:read("flame", frame) * 0.7 + 0.3
  end, {}
end

---Any other field is a cloud that thickens with the field's magnitude, and has the colours of its values.
local function cloud(volume, footage, frames, o, side, name)
  local low, high, is_signed = fit(footage, name, frames, o.range)
  local zero, span = is_signed and 0 or low, is_signed and math.max(-low, high) or high - low
  volume.low, volume.high, volume.extinction = low, high, 120 * o.opacity / side
  volume.colours = o.colours or is_signed and "diverging" or COLOURS[name] or "sequential"
  return function(frame)
    volume.tint = footage:read(name, frame)
    local strength = (volume.tint - zero) / span
    strength = ((is_signed and strength:abs() or strength):minimum(1) - 0.15):relu()
    volume.density = strength * strength
  end,
    volume
end

local function volume_look(footage, name, frames, o)
  errors.check(not o.streamlines and not o.window, "neap.render: in 3D, 'streamlines' and 'window' need a 'slice'")
  local volume = { azimuth = o.azimuth, elevation = o.elevation, zoom = o.zoom, turntable = o.orbit ~= 0 }
  volume.sunlight, volume.sun_elevation = o.exposure, o.sun[2]
  local side = (footage.shape[1] * footage.shape[2] * footage.shape[3]) ^ (1 / 3)
  local set_up = name == "fire" and fire or name == "density" and not o.colours and smoke or cloud
  local fill, bar = set_up(volume, footage, frames, o, side, name)
  local aspect = math.min(math.max(native.aspect(volume, footage.shape), 0.6), 3)
  local size = o.size or default_size(aspect, 200e3)
  local function draw(frame, progress)
    fill(frame)
    volume.solid = footage:has "solid" and footage:read("solid", frame)
    volume.azimuth = o.azimuth + o.orbit * progress
    volume.sun_azimuth = volume.azimuth + o.sun[1]
    return native.volume(volume, dimensions(size, aspect))
  end
  return { draw = draw, title = set_up == smoke and "smoke" or TITLES[name] or name, bar = bar, is_dark = true }
end

---@param footage neap.Footage
---@param frames integer[] those that will be drawn
---@param o table the options of neap.render
---@return neap.Look
function looks.choose(footage, frames, o)
  if footage.sky then
    return require("neap.render.clouds").look(footage, frames, o)
  end
  local liquids = require "neap.render.liquids"
  if liquids.is_asked_for(footage, o) then
    return liquids.look(footage, frames, o)
  end
  local name = o.field == "velocity" and "speed" or o.field or default_field(footage, frames)
  if not footage:has(name == "fire" and (footage.heat or "temperature") or name) then
    errors.raise("neap.render: there is no field '%s' %s", name, errors.suggestion(name, footage.names))
  end
  if o.slice then
    errors.check(#footage.shape == 3, "neap.render: 'slice' is for 3D, but the field has 2 axes")
    footage = footage:slice(o.slice, o.at)
  end
  local look = (#footage.shape == 2 and plane_look or volume_look)(footage, name, frames, o)
  look.title = footage.is_nameless and name == "density" and ""
    or footage.is_unitless and look.title:gsub(" %(.*", "")
    or look.title
  return look
end

return looks
