-- How particles look. In 3D a liquid or snow is its surface, with a bead for each stray. Otherwise each particle is a
-- disc or a ball, coloured by its speed or by another column.

local errors = require "neap.errors"
local liquid = require "neap.native.liquid"
local looks = require "neap.render.looks"
local native = require "neap.native.render"
local particles = require "neap.particles"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local liquids = {}

-- In cells: the radius of a particle that has none.
local RADIUS = 0.3

-- The share of space that snow fills at its surface, and around a particle that is drawn as a flake.
local SNOW_LEVEL, FLAKE_LEVEL = 0.42, 0.5

---@param footage neap.Footage
---@param o table the options of neap.render
---@return boolean
function liquids.is_asked_for(footage, o)
  local name = o.field or not o.slice and not o.streamlines and "liquid" or ""
  return footage.particles ~= nil and (name == "liquid" or name == "snow" or (name .. "/"):find "^particles/" ~= nil)
end

local function values_of(set, column)
  local values = set[column == "speed" and "velocity" or column]
  if not values then
    local known = tree.keys(tree.merge(particles.public(set), { speed = true }))
    errors.raise("neap.render: the particles have no column '%s' %s", column, errors.suggestion(column, known))
  end
  return values:rank() == 2 and particles.lengths(values:to "float32") or values:to "float32"
end

local function fit(footage, frames, column)
  local high = 0
  for i = 0, 4 do
    local values = values_of(footage.particles(frames[math.floor(i * (#frames - 1) / 4) + 1]), column)
    high = math.max(high, #values > 0 and native.typical(values, 0.995) or 0)
  end
  return 0, high > 0 and looks.round_up(high) or 1
end

---Fills in the beads, in cells. Secondary particles have the tint `beads.white`.
local function set_beads(beads, footage, frame, position, tints, radius)
  local secondary = footage.particles(frame, "secondary")
  local radii = radius and radius / footage.dx or tensor.ones { #position } * RADIUS
  if secondary then
    position = tensor.concatenate { position, secondary.position }
    radii = tensor.concatenate { radii, secondary.radius / footage.dx }
    tints = tensor.concatenate { tints, secondary.radius * 0 + (beads.white or beads.high) }
  end
  beads.centres, beads.radii, beads.tints = position / footage.dx, radii, tints
end

local function flat_look(footage, o, beads, fill)
  local plane =
    { colours = "smoke", low = beads.is_white and -0.1 or -5, high = 1, values = tensor.zeros(footage.shape) }
  plane.left, plane.bottom, plane.right, plane.top = looks.read_window(footage, o.window)
  local across, up = plane.right - plane.left, plane.top - plane.bottom
  local width, height = looks.dimensions(o.size or looks.default_size(across / up, 200e3), across / up)
  return function(frame)
    fill(frame)
    plane.solid = footage:has "solid" and footage:read("solid", frame)
    local picture = native.plane(plane, width, height)
    beads.centres = (beads.centres - tensor.tensor { plane.left, plane.bottom }) * (width / across)
    beads.radii = beads.radii * (1.2 * width / across)
    native.discs(beads, picture)
    return picture
  end
end

local function deep_look(footage, o, objects, fill)
  errors.check(not o.window, "neap.render: in 3D, 'streamlines' and 'window' need a 'slice'")
  objects.azimuth, objects.elevation, objects.zoom, objects.turntable = o.azimuth, o.elevation, o.zoom, o.orbit ~= 0
  objects.sunlight, objects.sun_elevation = o.exposure, o.sun[2]
  objects.absorption = 5 * o.opacity / math.max(unpack(footage.shape))
  local aspect, drawn = math.min(math.max(native.aspect(objects, footage.shape), 0.6), 3), nil
  return function(frame, progress)
    fill(frame)
    local solid = footage:has "solid" and footage:read("solid", frame)
    if solid and not (drawn and drawn:equals(solid)) then
      drawn, objects.solid_vertices, objects.solid_triangles = solid, liquid.contour(0.5 - solid, 1)
    end
    objects.cover = objects.heap and solid
    objects.azimuth = o.azimuth + o.orbit * progress
    objects.sun_azimuth = objects.azimuth + o.sun[1]
    return native.objects(objects, footage.shape, looks.dimensions(o.size or looks.default_size(aspect, 200e3), aspect))
  end
end

---Three numbers from -1 to 1 for each particle, which it keeps.
local function quirks(set)
  return (((set.id:to "float32":unsqueeze(2) * tensor.tensor { 12.9898, 78.233, 37.719 }):sin()) * 437.5):sin()
end

---Snow's surface is finer than its level set. Each particle is drawn a little off its place, which hides their lattice.
local function snow_look(footage, o)
  local objects, shape = { colours = "smoke", low = 0, high = 1 }, footage.shape
  objects.fine = shape[1] * shape[2] * shape[3] > 2 ^ 21 and 1 or 2
  return deep_look(footage, o, objects, function(frame)
    local set = footage.particles(frame)
    set_beads(objects, footage, frame, set.position, tensor.zeros { #set.id }, set.radius)
    local quirk = quirks(set)
    objects.centres = objects.centres + quirk * objects.radii:unsqueeze(2) * 0.33
    local heap, around = native.heap(objects, shape)
    objects.heap = heap
    objects.vertices, objects.triangles = liquid.contour(SNOW_LEVEL - heap, 1 / objects.fine)
    local flakes = particles.rows(around:less(FLAKE_LEVEL))
    objects.centres, objects.tints = objects.centres:take(1, flakes), objects.tints:take(1, flakes)
    objects.radii = (objects.radii * (0.55 + 0.2 * quirk:select(2, 1))):take(1, flakes)
  end)
end

---@param footage neap.Footage
---@param frames integer[]
---@param o table
---@return neap.Look
function liquids.look(footage, frames, o)
  errors.check(
    not o.slice and not o.streamlines,
    "neap.render: 'slice' and 'streamlines' are for fields, not particles"
  )
  local is_flat, name = #footage.shape == 2, o.field or footage.particles(frames[1]).bond and "snow" or "liquid"
  if name == "snow" and not is_flat then
    return { draw = snow_look(footage, o), title = "snow", bar = {}, is_dark = true }
  elseif name == "snow" then
    local beads = { colours = "diverging", low = -1, high = 1, is_white = true }
    local draw = flat_look(footage, o, beads, function(frame)
      local set = footage.particles(frame)
      set_beads(beads, footage, frame, set.position, (quirks(set):select(2, 1) - 1) * 0.06, set.radius)
    end)
    return { draw = draw, title = "snow", bar = {}, is_dark = true }
  end
  if name == "liquid" and not is_flat and footage:has "level_set" then
    local objects = { colours = "diverging", low = 0, high = 1, white = 0.5 }
    local draw = deep_look(footage, o, objects, function(frame)
      local level_set, position = footage:read("level_set", frame), footage.particles(frame).position
      position = position:take(1, liquid.droplets(level_set, footage.dx, position))
      set_beads(objects, footage, frame, position, tensor.ones { #position } * 0.27)
      local solid = footage:has "solid" and footage:read("solid", frame)
      objects.vertices, objects.triangles =
        liquid.contour(require("neap.liquid.surface").clip(level_set, solid, footage.dx), 1)
    end)
    return { draw = draw, title = "liquid", bar = {}, is_dark = true }
  end
  local column, beads = name:match "^particles/(.*)" or "speed", { colours = o.colours or "ocean" }
  beads.low, beads.high = unpack(o.range or { fit(footage, frames, column) })
  local draw = (is_flat and flat_look or deep_look)(footage, o, beads, function(frame)
    local set = footage.particles(frame)
    set_beads(beads, footage, frame, set.position, values_of(set, column), set.radius)
  end)
  return { draw = draw, title = column == "speed" and "speed (m/s)" or column, bar = beads, is_dark = true }
end

return liquids
