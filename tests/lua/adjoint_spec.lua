-- Gradients through a fluid's steps, against central differences.

local checkpoints = require "neap.checkpoints"
local field = require "neap.field"
local neap = require "neap"
local support = require "support"
local tree = require "neap.tree"

local sphere = neap.shape.sphere

---Checks the derivative of `energy(p)` along a direction, within 2%. A step must be short of the kinks that a surface
---makes as it crosses the grid, and long enough for float32, so a few are tried.
local function check_slope(energy, direction, what)
  local names, zero = tree.keys(direction), neap.tensor(0)
  local function along(distance)
    local p = {}
    for _, name in ipairs(names) do
      p[name] = distance * direction[name]
    end
    return energy(p)
  end
  local slope, found = select(2, neap.grad(along, zero)):item(), {}
  for i, step in ipairs { 2e-3, 5e-4, 1e-4, 1e-2 } do
    found[i] = (along(zero + step):item() - along(zero - step):item()) / (2 * step)
    if math.abs(slope - found[i]) <= 0.02 * math.abs(found[i]) and found[i] ~= 0 then
      return
    end
  end
  error(("%s: the slope is %g, and the differences give %s"):format(what, slope, table.concat(found, ", ")), 2)
end

local function swirl(x, y, z)
  local a, b = 2 * math.pi * x / 1.25 + 0.4, 2 * math.pi * y + 0.3
  return 0.3 + 0.3 * math.sin(a) * math.cos(b), 0.1 - 0.24 * math.cos(a) * math.sin(b), z and 0.05 + 0.1 * math.sin(b)
end

local function puff(x, y, z)
  return math.exp(-((x - 0.25) ^ 2 + (y - 0.3) ^ 2 + ((z or 0.5) - 0.5) ^ 2) / 0.03)
end

local ZEROS = setmetatable({}, {
  __index = function()
    return 0
  end,
})

---An energy of 20 steps, as a function of changes to the options.
local function energy_of(dim, method, sides, solid)
  local function vector(...)
    return { unpack({ ... }, 1, dim) }
  end
  local function inflow(_, action)
    return vector(0.5 + 0.1 * action:select(1, 1), 0.05, 0)
  end
  local cells = dim == 2 and 24 or 12
  local base = neap.fluid { size = vector(1.25, 1, 1), cells = vector(cells * 1.25, cells, cells), dt = 0.03 }
  local first = base:with({ boundary = "open", velocity = swirl, density = puff }):initial()
  local velocity, smoke = first.velocity:tensor(), first.density:tensor()
  return function(p)
    setmetatable(p, getmetatable(ZEROS))
    local center = vector(0.63 + 0.1 * p.place, 0.52 + 0.07 * p.place, 0.52)
    local ball = { shape = sphere { center = center, radius = 0.21 * (1 + 0.3 * p.radius) } }
    ball.relative_density = solid == "free" and 0.7 * (1 + p.density) or nil
    local world = base:with(tree.merge(support.METHODS[method], {
      cfl = math.huge,
      tolerance = 2e-6,
      actions = 1,
      viscosity = 0.004 * (1 + p.viscosity),
      gravity = vector(0, -0.3, 0),
      boundary = sides == "inflow" and { left = { inflow = inflow }, right = "open" } or sides,
      solids = solid ~= "no" and { ball = ball } or nil,
      buoyancy = function(_, action)
        return vector(0.3 * action:select(1, 1), 0.5 * (1 + p.force), 0.1)
      end,
    }))
    local state = world:initial {
      velocity = velocity * (1 + p.velocity),
      density = smoke * (1 + p.smoke),
      bodies = solid == "free" and { ball = { velocity = vector(0.2 + 0.3 * p.throw, 0.1, 0) } } or nil,
    }
    for step = 1, 20 do
      state = world:step(state, { 0.3 + p.action * (1 + math.sin(step / 3)) })
    end
    local energy = 10 * ((state.velocity:tensor() ^ 2):mean() + (state.density:tensor() ^ 2):mean())
    local body = state.bodies and state.bodies.ball
    return body and energy + body.force:sum() + body.torque:sum() + body.position:sum() or energy
  end
end

local ALL = { velocity = 1, smoke = 1, force = 1, action = 1, viscosity = -1, place = 1, radius = -0.5 }
ALL.throw, ALL.density = 1, 1

describe("a gradient through 20 steps", function()
  for _, method in ipairs(tree.keys(support.METHODS)) do
    for dim = 2, 3 do
      it(("agrees with differences for every side and solid, by %s in %dD"):format(method, dim), function()
        -- A flow map keeps the sheet on a surface thin, and has kinks in its place closer than any usable step.
        local direction = method == "flow_map" and tree.merge(ALL, { place = 0, radius = 0 }) or ALL
        for _, sides in ipairs { "wall", "open", "periodic", "inflow" } do
          for _, solid in ipairs { "no", "fixed", "free" } do
            check_slope(energy_of(dim, method, sides, solid), direction, ("%s sides, %s solid"):format(sides, solid))
          end
        end
      end)
    end
  end

  it("agrees with them where flow_map fills the undershoots around a thin vortex", function()
    for _, sides in ipairs { "slip", "open", "periodic" } do
      local world = neap.fluid {
        size = { 20, 14, 12 },
        cells = { 20, 14, 12 },
        dt = 1,
        cfl = math.huge,
        method = "flow_map",
        boundary = sides,
      }
      local function ring(core)
        local function vorticity(x, y, z)
          local r = math.sqrt((y - 7.2) ^ 2 + (z - 5.9) ^ 2)
          local strength = math.exp(-((x - 8) ^ 2 + (r - 4) ^ 2) / core ^ 2) / r
          return 0, (5.9 - z) * strength, (y - 7.2) * strength
        end
        return world:initial({ vorticity = vorticity }).velocity:tensor()
      end
      local thin, thick = ring(1.3), ring(2)
      check_slope(function(p)
        local start = world:initial { velocity = thin + thick * p.swell }
        return (support.run(world, 20, start).vorticity:tensor() ^ 2):sum()
      end, { swell = 1 }, sides .. " sides")
    end
  end)

  it("takes in no NaN that earlier tensors left in the pool of memory", function()
    local nan = neap.zeros { 4096 } / 0
    for _, cells in ipairs { { 20, 12 }, { 33, 17 } } do
      local world = neap.fluid { size = { cells[1] / 20, cells[2] / 20 }, cells = cells, dt = 0.03, velocity = swirl }
      local velocity = world:initial().velocity
      local function energy(scale)
        return (neap.grid.confinement(field.combine(scale, velocity), 1):tensor() ^ 2):sum()
      end
      collectgarbage()
      local litter = {}
      while #litter < 256 do
        litter[#litter + 1] = nan:slice(1, 1, 64 * (#litter % 64 + 1)) * 1
      end
      litter = nil -- luacheck: ignore 311
      collectgarbage()
      -- The force is proportional to the velocity.
      local value, slope = neap.grad(energy, neap.tensor(0.5))
      support.close(slope / value, 4, 0.01)
    end
  end)

  it("agrees with them for each variable alone", function()
    for _, case in ipairs { { 2, "velocity", "inflow" }, { 3, "finite_volume", "wall" } } do
      for _, name in ipairs(tree.keys(ALL)) do
        check_slope(energy_of(case[1], case[2], case[3], "free"), { [name] = 1 }, case[2] .. ", " .. name)
      end
    end
    for _, name in ipairs { "place", "radius", "viscosity" } do
      check_slope(energy_of(2, "vorticity", "inflow", "fixed"), { [name] = 1 }, "fixed, " .. name)
    end
  end)

  it("reaches every other number of a world, which may exist before the gradient does", function()
    local x = neap.tensor(0.3)
    local function source(center, radius, density)
      return { sources = { { shape = sphere { center = center, radius = radius }, density = density } } }
    end
    local function moving(t)
      return { 0.3 + x * t, 0.7 }
    end
    local cases = {
      buoyancy = { buoyancy = { 0, x } },
      thermal_buoyancy = { thermal_buoyancy = { x, 0 }, temperature = puff },
      density = { density = x },
      velocity = { velocity = { x, 0 }, boundary = "periodic" },
      ["a source's place"] = source({ x, 0.2 }, 0.1),
      ["a source's radius"] = source({ 0.5, 0.2 }, x),
      ["a source's density"] = source({ 0.5, 0.2 }, 0.1, x),
      viscosity = { viscosity = x },
      fluid_density = { fluid_density = x },
      force = { force = { x, 0 }, boundary = "open" },
      confinement = { confinement = x },
      decay = { scalars = { density = { decay = x } } },
      diffusivity = {
        scalars = { density = { diffusivity = x } },
        solids = { disc = { shape = sphere { center = { 0.5, 0.6 }, radius = 0.2 } } },
      },
      ["a wall's speed"] = { viscosity = 0.05, boundary = { top = { wall = { x, 0 } } } },
      ["a solid's speed"] = { solids = { disc = { shape = sphere { center = moving, radius = 0.15 } } } },
      gravity = {
        gravity = { 0, x },
        solids = { disc = { shape = sphere { center = { 0.5, 0.6 }, radius = 0.2 }, density = 3 } },
      },
    }
    for _, name in ipairs { "ignition", "rate", "heat", "smoke" } do
      cases[name] =
        { fuel = puff, temperature = 0.25, combustion = tree.merge({ ignition = 0.3, heat = 0.1 }, { [name] = x }) }
    end
    local given = { size = { 1, 1 }, cells = { 24, 24 }, dt = 0.03, cfl = math.huge, tolerance = 2e-6 }
    local base = neap.fluid(tree.merge(given, { density = puff, velocity = swirl }))
    for _, name in ipairs(tree.keys(cases)) do
      local world = base:with(cases[name])
      local function energy()
        local state = support.run(world, 10)
        return (state.velocity:tensor() ^ 2):mean()
          + (state.density:tensor() ^ 2):mean()
          + (state.pressure:tensor() ^ 2):mean()
      end
      local agrees, why = pcall(neap.gradcheck, energy, x, { tolerance = 0.02 })
      assert(agrees, ("%s: %s"):format(name, why))
      local value, slope = neap.grad(energy, x)
      assert(slope:item() ~= 0 and value:item() == energy():item(), name)
    end
  end)

  it("reaches the motors of a jointed character, and the shape of its links", function()
    local function energy(p)
      setmetatable(p, getmetatable(ZEROS))
      local function rod(from, to)
        return neap.shape.capsule { from = { from, 0.51 }, to = { to, 0.51 }, radius = 0.09 * (1 + p.width) }
      end
      local function target(_, action)
        return action
      end
      local joint = { at = { 0.6, 0.51 }, stiffness = 1 + p.stiffness, target = target }
      local links = {
        { name = "head", shape = rod(0.9, 0.6) },
        { name = "tail", shape = rod(0.6, 0.3), parent = "head", joint = joint },
      }
      local world = neap.fluid {
        size = { 1.25, 1 },
        cells = { 40, 32 },
        dt = 0.02,
        cfl = math.huge,
        viscosity = 1e-3,
        tolerance = 2e-6,
        actions = 1,
        scalars = { density = { initial = puff, diffusivity = 1e-3 } },
        solids = { fish = { relative_density = 1, links = links } },
      }
      local state = world:initial()
      for step = 1, 20 do
        state = world:step(state, { (0.6 + p.gait) * math.sin(step / 4) })
      end
      return (state.velocity:tensor() ^ 2):mean()
        - state.bodies.fish.position:select(1, 2)
        + (state.solid:tensor() * state.density:tensor()):mean()
    end
    for _, name in ipairs { "gait", "stiffness", "width" } do
      check_slope(energy, { [name] = 1 }, name)
    end
  end)
end)

describe("a gradient through 500 steps", function()
  local disc = { shape = sphere { center = { 0.5, 0.5 }, radius = 0.15 }, relative_density = 0.8 }
  local usual = checkpoints.budget
  after_each(function()
    checkpoints.budget = usual
  end)

  ---The gradient, and the most bytes that were held on the way.
  local function throw(steps, budget)
    local most, calls = 0, 0
    local function watch()
      calls = calls + 1
      if calls % math.ceil(steps / 6) == 0 then
        collectgarbage()
        most = math.max(most, neap.memory().live)
      end
    end
    local world = neap.fluid {
      size = { 1, 1 },
      cells = { 32, 32 },
      dt = 0.01,
      viscosity = 2e-3,
      boundary = "periodic",
      density = puff,
      force = watch,
      solids = { disc = disc },
    }
    checkpoints.budget = budget
    collectgarbage()
    collectgarbage()
    local before = neap.memory().live
    local _, slope = neap.grad(function(velocity)
      local last = support.run(world, steps, world:initial { bodies = { disc = { velocity = velocity } } })
      return last.bodies.disc.position:sum() + (last.density:tensor() ^ 2):mean()
    end, neap.tensor { 0.5, 0.2 })
    return slope, most - before
  end

  it("is finite, and needs memory as the square root of the steps", function()
    local slope, long = throw(500, 0)
    local _, short = throw(125, 0)
    assert.is_true(slope:is_finite() and slope[1] > 0)
    assert.is_true(long < 2.4 * short, long / short)
  end)

  it("is the same whether it recomputes or keeps them", function()
    support.close(throw(60, 0), (throw(60, math.huge)), 1e-5)
  end)
end)
