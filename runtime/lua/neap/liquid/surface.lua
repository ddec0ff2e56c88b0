-- A liquid's surface, as those who draw or export it need it.

local domain = require "neap.domain"
local errors = require "neap.errors"
local native = require "neap.native.liquid"
local outline = require "neap.outline"
local particles = require "neap.particles"
local tensor = require "neap.native.tensor"

local surface = {}

-- In cells: how far a level set's distances go.
local BAND = 3

local CORNERS = { { 1, 0, 0 }, { 0, 1, 0 }, { 0, 0, 1 }, { -1, 0, 0 }, { 0, -1, 0 }, { 0, 0, -1 } }
local FACES = { { 0, 1, 2 }, { 1, 3, 2 }, { 3, 4, 2 }, { 4, 0, 2 }, { 1, 0, 5 }, { 3, 1, 5 }, { 4, 3, 5 }, { 0, 4, 5 } }

---A solver's level set runs on into the solids. This one ends a fifth of a cell inside them.
---@param level_set neap.Tensor
---@param cover neap.Tensor|false|nil the solids' share of each cell
---@param dx number
---@return neap.Tensor
function surface.clip(level_set, cover, dx)
  return cover and tensor.where(cover, level_set:maximum((cover - 0.7) * dx), level_set) or level_set
end

---The level set, and the velocity on low faces, of any particles in a box.
---@param set neap.Particles
---@param cells integer[]
---@param dx number
---@param spacing number of the particles, at rest
---@param size number[] of the box, which the cells may overhang
---@return neap.Tensor level_set
---@return neap.Tensor velocity
function surface.of_particles(set, cells, dx, spacing, size)
  local sorted, list = particles.sort({ position = set.position, velocity = set.velocity }, cells, dx)
  local flow = outline.tank(domain.new("neap.liquid", cells, dx), size):flow(list, sorted, (spacing / dx) ^ #cells)
  local level_set, velocity = flow:level_set(), flow:velocity()
  flow:close()
  return level_set, velocity
end

local function read(data, sequence, frame)
  local is_deep = data:has "level_set" and #data:shape "level_set" == 3
  errors.check(is_deep, "%s: has no 3D 'level_set' to take a surface from", data.path)
  local cover = data:has "solid" and data:read("solid", sequence, frame, frame):select(1, 1)
  local level_set, dx = data:read("level_set", sequence, frame, frame):select(1, 1), data.dx or 1
  return surface.clip(level_set, cover, dx), dx, level_set
end

---A frame's surface as a closed mesh. Each droplet that the level set misses is an octahedron of its volume.
---@param data neap.Dataset
---@param sequence integer
---@param frame integer
---@return neap.Tensor vertices
---@return neap.Tensor triangles from 0
function surface.mesh(data, sequence, frame)
  local clipped, dx, level_set = read(data, sequence, frame)
  local vertices, triangles = native.contour(clipped, dx)
  local position = data:has "particles/count" and data:particles(sequence, frame).position
  position = position and position:take(1, native.droplets(level_set, dx, position))
  if not position or #position == 0 then
    return vertices, triangles
  end
  errors.check(#vertices + 6 * #position < 2 ^ 24, "%s: a surface has at most 16 million vertices", data.path)
  local radius = 0.75 ^ (1 / 3) * (tonumber(data.attributes.particle_spacing) or dx / 2)
  local firsts = require("neap.native.particles").count_from(0, #position):to "float32" * 6 + #vertices
  local corners = position:unsqueeze(2) + tensor.tensor(CORNERS) * radius
  local faces = firsts:reshape { -1, 1, 1 } + tensor.tensor(FACES)
  return tensor.concatenate { vertices, corners:reshape { -1, 3 } },
    tensor.concatenate { triangles, faces:reshape({ -1, 3 }):to "int64" }
end

---A frame's surface as a narrow band, which closes at the box's sides.
---@param data neap.Dataset
---@param sequence integer
---@param frame integer
---@return neap.Volume
function surface.volume(data, sequence, frame)
  local values, dx = read(data, sequence, frame)
  for axis, count in ipairs(values:shape()) do
    local nearest, beyond, shape = {}, {}, { 1, 1, 1 }
    for i = 1, count + 2 * BAND do
      nearest[i] = math.min(math.max(i - BAND, 1), count)
      beyond[i] = (math.abs(i - BAND - 0.5 - count / 2) - count / 2) * dx
    end
    shape[axis] = -1
    values = values:take(axis, nearest):maximum(tensor.tensor(beyond):reshape(shape))
  end
  local band, placement = (BAND - 0.01) * dx, require("neap.volume").placement(dx, { dx / 2, dx / 2, dx / 2 })
  return require("neap.native.volume").from_tensor(
    (values - band):minimum(0),
    placement,
    { -BAND, -BAND, -BAND },
    false,
    band
  )
end

return surface
