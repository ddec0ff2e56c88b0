-- SPH: a collapsing column, still tanks, floating boxes, drops, viscous flow, and the two ways of doing less work.

local dam = require "neap.validation.dam"
local measures = require "neap.validation.measures"
local shape = require("neap.shape").public
local sph = require "neap.sph"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local validation = {}

local GRAVITY, DENSITY, SPACING = 9.81, 1000, 0.01

---A vector of the first `dim` of these, which are in spacings.
local function point(dim, x, y, z)
  return { x * SPACING, y * SPACING, dim == 3 and z * SPACING or nil }
end

local function up_to(dim, x, y)
  return shape.box { min = point(dim, 0, 0, 0), max = point(dim, x, y, 1000) }
end

local function heights(state)
  return state.particles.position:select(2, 2)
end

local function energy(state)
  return ((state.particles.velocity ^ 2):sum(2) / 2 + heights(state) * GRAVITY):mean():item()
end

---@alias neap.SphMaker fun(...: table): neap.Sph from tables of options

---@param make neap.SphMaker
local function dam_break(make, coarse)
  local across, rows = coarse and 16 or 32, {}
  for _, method in ipairs { "iisph", "wcsph" } do
    for dim = 2, 3 do
      local error = dam.front_error(across, dim, function(size, fill)
        return make { size = size, fill = fill, spacing = dam.WIDTH / across, method = method }
      end)
      rows[#rows + 1] = { ("%s in %dD, %d particles across it"):format(method, dim, across), error, most = 0.1 }
    end
  end
  return rows
end

---The largest error of the pressure over the second second, in five bands of depth, as a share of each band's own. The
---shallowest, whose particles are few for the kernel's width, is held to the next one's. Then the worst compression.
local function hydrostatics(world, depth)
  local state, sums, worst, compression = measures.run(world, world:initial(), 1), {}, 0, 0
  for later in measures.states(world, state, 2) do
    local below = 2 * heights(later):mean() - heights(later)
    for band = 1, 5 do
      local is_in = (below * (5 / depth) - (band - 0.5)):abs():less(0.5)
      local found = tensor.stack { (later.particles.pressure * is_in):sum(), (below * is_in):sum() * DENSITY * GRAVITY }
      sums[band] = found + (sums[band] or 0)
    end
    compression = math.max(compression, (later.particles.density / DENSITY - 1):relu():mean():item())
  end
  for band, sum in ipairs(sums) do
    worst = math.max(worst, math.abs(sum[1] - sum[2]) / sums[math.max(band, 2)][2])
  end
  return worst, compression
end

---The largest rise of the energy over its start, as a share; and how many particles were ever in a solid or outside.
local function disturbance(world, seconds)
  local state, rise, strays = world:initial(), -1, 0
  for later in measures.states(world, state, seconds) do
    local position = later.particles.position
    rise = math.max(rise, energy(later) / energy(state) - 1)
    strays = strays + (position:less(0) + position:greater(tensor.tensor(world.size))):sum():item()
    strays = strays + world.options.solids.rock.shape:distance(position):less(0):sum():item()
  end
  return rise, strays
end

---@param make neap.SphMaker
local function tanks(make, coarse)
  local rows, deep = {}, coarse and 20 or 30
  for _, run in ipairs { { 2, 1e-3 }, { 2, 1e-4 }, not coarse and { 3, 1e-3 } or nil } do
    local dim, tolerance = unpack(run)
    local world = make { size = point(dim, 20, deep + 5, 16), fill = { up_to(dim, 20, deep) }, tolerance = tolerance }
    local error, compression = hydrostatics(world, deep * SPACING)
    rows[#rows + 1] = { ("%dD, tolerance %g: the error of the pressure"):format(dim, tolerance), error, most = 0.05 }
    rows[#rows + 1] = { "and the largest mean compression", compression, most = tolerance }
  end
  local strays = 0
  for _, method in ipairs { "iisph", "wcsph" } do
    local rise = -1
    for dim = 2, 3 do
      for _, odd in ipairs(coarse and { 0.83 } or { 0.1, 0.37, 0.55, 0.83 }) do
        local rock = { shape = shape.sphere { center = point(dim, 6.2, 3.1, 4.4), radius = 3.7 * SPACING } }
        local size, fill = point(dim, 14 + odd, 20, 7 + odd), { up_to(dim, 20, 10) }
        local world = make { size = size, fill = fill, solids = { rock = rock }, method = method }
        local own, more = disturbance(world, coarse and 0.3 or 2)
        rise, strays = math.max(rise, own), strays + more
      end
    end
    rows[#rows + 1] = { method .. ", odd tanks with a rock: the largest rise in energy", rise, most = 1e-4 }
  end
  rows[#rows + 1] = { "particles that were in the rock or out of the box", strays, most = 0 }
  return rows
end

---How deep a box lies below the surface beside it, over its height, on average once it has settled.
local function draught(make, given, dim, relative_density, n)
  local hull = shape.box { min = point(dim, n, n, n / 4), max = point(dim, 3 * n, 2 * n, 7 * n / 4) }
  local world = make(given, {
    size = point(dim, 4 * n, 3 * n, 2 * n),
    fill = { up_to(dim, 4 * n, math.floor(n * (1 + relative_density) + 0.5)) },
    solids = { box = { shape = hull, relative_density = relative_density } },
  })
  local sum, count = 0, 0
  for state in measures.states(world, measures.run(world, world:initial(), n / 16), n / 16 + 0.5) do
    local position, x = state.bodies.box.position, state.particles.position:select(2, 1)
    local is_clear = (x - position[1]):abs():greater((n + 3) * SPACING)
    local level = 2 * ((heights(state) * is_clear):sum() / is_clear:sum()):item()
    sum, count = sum + (level - position[2]) / (n * SPACING) + 0.5, count + 1
  end
  return sum / count
end

---@param make neap.SphMaker
local function floating(make, coarse)
  local rows = {}
  for _, run in ipairs {
    { "iisph", 2, 0.5, 16 },
    { "wcsph", 2, 0.5, 16 },
    not coarse and { "iisph", 2, 0.25, 24 } or nil,
    not coarse and { "iisph", 2, 0.8, 16 } or nil,
    not coarse and { "iisph", 3, 0.5, 16 } or nil,
  } do
    local method, dim, density, n = unpack(run)
    local name = ("%s in %dD, %d particles high"):format(method, dim, n)
    rows[#rows + 1] = { name, draught(make, { method = method }, dim, density, n), density, share = 0.05 }
  end
  return rows
end

---The angular frequency of a weightless drop's second mode, and the theory's: Rayleigh's, for either dimension.
local function drop(make, dim, across)
  local spacing = 0.01 / across
  local radius, centre = 0.01, { 0.02, 0.02, dim == 3 and 0.02 or nil }
  local omega = math.sqrt((dim == 2 and 6 or 8) * 0.0728 / DENSITY / radius ^ 3)
  local world = make {
    size = tensor.tensor(centre) * 2,
    spacing = spacing,
    dt = 2 * math.pi / omega / 40,
    gravity = tensor.zeros { dim },
    fill = { shape.sphere { center = centre, radius = radius } },
    velocity = function(x, y, z)
      local rate = 0.15 * omega
      return rate * (x - 0.02), -rate / (dim - 1) * (y - 0.02), z and -rate / 2 * (z - 0.02)
    end,
  }
  return measures.frequency(world, function(position)
    local squares = ((position - position:mean(1)) ^ 2):mean(1)
    return squares[1] - squares[2]
  end),
    omega
end

---The mean speed of liquid that has run between two walls for ν t / width² = 0.1, and the series for it.
local function channel(make, across)
  local width, viscosity, exact = across * SPACING, 0.01, 1 / 12
  local world = make {
    size = { width, 8 * width },
    dt = 0.1 * width ^ 2 / viscosity,
    viscosity = viscosity,
    gravity = { 0, -1 },
    fill = { shape.box { min = { 0, 2 * width }, max = { width, 8 * width } } },
  }
  for n = 1, 99, 2 do
    exact = exact - 8 / (n * math.pi) ^ 4 * math.exp(-0.1 * (n * math.pi) ^ 2)
  end
  return -world:step(world:initial()).particles.velocity:select(2, 2):mean():item(), exact * width ^ 2 / viscosity
end

---@param make neap.SphMaker
local function forces(make, coarse)
  local rows = {}
  for dim = 2, coarse and 2 or 3 do
    local ours, omega = drop(make, dim, dim == 2 and 16 or 12)
    rows[#rows + 1] = { ("a drop's angular frequency in %dD"):format(dim), ours, omega, share = 0.1 }
  end
  local ours, exact = channel(make, coarse and 12 or 24)
  rows[#rows + 1] = { "the mean speed of a viscous plug between walls", ours, exact, share = 0.05 }
  return rows
end

---The largest differences between two worlds' fronts, until either meets the far wall, and their mean heights.
local function divergence(plain, quick, seconds)
  local other, front, height, is_free = quick:initial(), 0, 0, true
  for state in measures.states(plain, plain:initial(), seconds) do
    other = quick:step(other)
    local ours, theirs =
      other.particles.position:select(2, 1):max():item(), state.particles.position:select(2, 1):max():item()
    is_free = is_free and math.max(ours, theirs) < plain.size[1] - SPACING
    front = is_free and math.max(front, math.abs(ours / theirs - 1)) or front
    height = math.max(height, math.abs((heights(other):mean() / heights(state):mean()):item() - 1))
  end
  return front, height
end

---@param make neap.SphMaker
local function savings(make, coarse)
  local rows, n = {}, coarse and 16 or 32
  local column = { size = point(2, 5 * n, 3 * n), fill = { up_to(2, n, 2 * n) } }
  local ball = shape.sphere { center = point(2, 2 * n, 1.5 * n), radius = n * SPACING / 4 }
  local pool = { size = point(2, 10 * n, 2 * n), fill = { up_to(2, 10 * n, n / 2), ball } }
  local tank = { size = point(2, n / 2, 3 * n), fill = { up_to(2, n, 2 * n) } }
  local runs = { { "iisph", "level_of_detail" }, { "wcsph", "level_of_detail" }, { "wcsph", "regional_steps" } }
  for _, run in ipairs(runs) do
    local method, saving, name = { method = run[1] }, { [run[2]] = true }, ("%s with %s: "):format(unpack(run))
    local front, height = divergence(make(column, method), make(column, method, saving), 0.1 * math.sqrt(n))
    local _, level = divergence(make(pool, method), make(pool, method, saving), 0.12 * math.sqrt(n))
    local _, depth = divergence(make(tank, method), make(tank, method, saving), 0.12 * math.sqrt(n))
    rows[#rows + 1] = { name .. "the dam's front", front, most = 0.03 }
    rows[#rows + 1] =
      { "and the mean height, of the dam, a pool or a tank", math.max(height, level, depth), most = 0.03 }
  end
  return rows
end

local CASES = {
  sph_dam_break = { dam_break, "SPH: the largest error of a collapsing column's front from Martin and Moyce's" },
  sph_tanks = { tanks, "SPH: still tanks, and tanks whose sides are no multiple of the spacing" },
  sph_floating = { floating, "SPH: the draught of a floating box over its height, against Archimedes'" },
  sph_forces = { forces, "SPH: surface tension and viscosity" },
  sph_savings = { savings, "SPH: how far each way of saving work strays from the plain run" },
}

---@param device "cpu"|"gpu"
---@return table<string, neap.ValidationCase>
function validation.cases(device)
  local cases = {}
  local function make(...)
    return sph.new(tree.merge({ spacing = SPACING, dt = 1 / 60, device = device }, ...))
  end
  for name, case in pairs(CASES) do
    cases[name] = {
      title = case[2],
      run = function(coarse)
        return case[1](make, coarse)
      end,
    }
  end
  return cases
end

return validation
