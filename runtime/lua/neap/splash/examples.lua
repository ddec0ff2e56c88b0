-- What a splash model learns from: the particles near the surface in a frame of a fine simulation, as a coarse grid
-- sees them. One that is in no droplet, and is in one some frames later, is a splash.

local domain = require "neap.domain"
local droplets = require "neap.splash.droplets"
local errors = require "neap.errors"
local native = require "neap.native.liquid"
local particles = require "neap.particles"
local random = require "neap.native.random"
local seeding = require "neap.seeding"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local examples = {}

-- The most of each class that a frame gives, and about how many particles are looked at.
local PER_FRAME, LOOKED_AT = 600, 40000

---A fine simulation.
---@class neap.FineRun
---@field frames fun(): neap.Particles? the next
---@field cells integer[]
---@field dx number
---@field dt number
---@field spacing number of its particles
---@field gravity number[]

---Columns with a row for each example.
---@class neap.Examples
---@field features neap.Tensor
---@field label neap.Tensor 1 for a splash
---@field weight neap.Tensor how many particles it stands for
---@field change neap.Tensor its mean velocity over those frames, less the coarse grid's and what gravity adds
---@field speed neap.Tensor
---@field curvature neap.Tensor

local function coarse_view(tank, cells, dx, fine, set)
  local sorted, list = particles.sort(set, cells, dx)
  local flow = tank:flow(list, sorted, (fine.spacing / dx) ^ #cells)
  flow:project(1e-3)
  local chance = math.min(1, LOOKED_AT / #sorted.id)
  local rows, features, velocity, curvature = flow:survey(sorted, chance, seeding.key(), true)
  flow:close()
  return tree.merge(particles.take(sorted, rows), { features = features, velocity = velocity, curvature = curvature }),
    chance
end

local function label(seen, chance, after, fine, seconds, parts)
  local rows, later = particles.pair(seen, after.particles)
  local is_splash, is_new = after.is_droplet:take(1, later), 1 - seen.was_droplet:take(1, rows)
  for class, mask in ipairs { is_new * (1 - is_splash), is_new * is_splash } do
    local share = math.min(1, PER_FRAME / mask:sum():item())
    local chosen = particles.rows(mask * random.rand({ #mask }):less(share))
    local own, ones = particles.take(seen, rows:take(1, chosen)), tensor.ones { #chosen }
    local travel = after.particles.position:take(1, later:take(1, chosen)) - own.position
    parts[#parts + 1] = {
      features = own.features,
      label = ones * (class - 1),
      weight = ones / (share * chance),
      change = travel / seconds - own.velocity - tensor.tensor(fine.gravity) * (seconds / 2),
      speed = particles.lengths(own.velocity),
      curvature = own.curvature,
    }
  end
end

---@param parts neap.Examples[]
---@return neap.Examples
function examples.join(parts)
  return particles.map(parts[1] --[[@as table]], function(_, name)
    local columns = {}
    for i, part in ipairs(parts) do
      columns[i] = part[name]
    end
    return tensor.concatenate(columns)
  end) --[[@as neap.Examples]]
end

---@param fine neap.FineRun of more frames than the horizon
---@param coarsen number how many fine cells a coarse one is wide
---@param horizon integer how many frames later the label is read
---@return neap.Examples
---@return neap.Census
function examples.gather(fine, coarsen, horizon)
  local cells, dx, parts, speeds, waiting = {}, fine.dx * coarsen, {}, {}, {}
  for axis, count in ipairs(fine.cells) do
    cells[axis] = math.max(2, math.ceil(count / coarsen))
  end
  local tank = native.tank(domain.new("splash_model", cells, dx), 2, 0)
  for set in fine.frames do
    local after = droplets.find(set, fine.cells, fine.dx)
    waiting[#waiting + 1], speeds[#speeds + 1] = after, after.speeds
    if #waiting > horizon then
      local before = table.remove(waiting, 1)
      local seen, chance =
        coarse_view(tank, cells, dx, fine, tree.merge(before.particles, { was_droplet = before.is_droplet }))
      label(seen, chance, after, fine, horizon * fine.dt, parts)
    end
    tensor.release_temporaries()
  end
  errors.check(parts[1], "splash_model: a run of %d frames is too short for a horizon of %d", #speeds, horizon)
  return examples.join(parts), droplets.census(speeds)
end

return examples
