-- The solver's physics, against closed forms and symmetries.

local field = require "neap.field"
local grid = require "neap.grid"
local neap = require "neap"
local support = require "support"

local SOLVERS = { "direct", "multigrid" }

local run, largest = support.run, support.largest

local function rms(frame)
  return math.sqrt((frame ^ 2):mean():item())
end

local function order(error_at, cells)
  return math.log(error_at(cells) / error_at(2 * cells), 2)
end

-- A plume in cell units. `axes` says which of the world's axes are across, up and deep.
local function plume(cells, axes, changes)
  local function arranged(across, up, deep)
    local vector = {}
    for i, value in ipairs { across, up, #cells == 3 and deep or nil } do
      vector[axes[i]] = value
    end
    return vector
  end
  local center = arranged(0.4 * cells[1], 0.2 * cells[2], 0.55 * (cells[3] or 0))
  return neap
    .fluid({
      size = arranged(unpack(cells)),
      cells = arranged(unpack(cells)),
      dt = 1,
      tolerance = 1e-6,
      boundary = {
        [({ "right", "top", "front" })[axes[2]]] = "open",
        [({ "left", "bottom", "back" })[axes[1]]] = "open",
      },
      buoyancy = arranged(0.01, 0.1, 0.02),
      sources = { { shape = neap.shape.sphere { center = center, radius = 0.15 * cells[1] } } },
    })
    :with(changes or {})
end

describe("advection", function()
  -- A bump that a rigid rotation takes a quarter of the way round.
  local function rotation_error(scheme)
    return function(cells)
      local function bump(x0, y0)
        return function(x, y)
          return math.exp(-((x - x0) ^ 2 + (y - y0) ^ 2) / 0.012)
        end
      end
      local world = neap.fluid { size = { 1, 1 }, cells = { cells, cells }, dt = 1, boundary = "open" }
      local state = world:initial {
        velocity = function(x, y)
          return 0.5 - y, x - 0.5
        end,
        density = bump(0.7, 0.5),
      }
      local density, steps = state.density, cells / 4
      for _ = 1, steps do
        density = grid.advect(density, state.velocity, math.pi / 2 / steps, scheme)
      end
      return (density:tensor() - world:initial({ density = bump(0.5, 0.7) }).density:tensor()):abs():mean():item()
    end
  end

  it("is of first order when semi-Lagrangian, and of second with MacCormack", function()
    assert.near(1, order(rotation_error "semi_lagrangian", 96), 0.15)
    assert.near(2, order(rotation_error "maccormack", 96), 0.25)
  end)

  it("moves a step by whole cells exactly, and lets clean air in at an open side", function()
    local world = neap.fluid { size = { 4, 1 }, cells = { 8, 2 }, dt = 0.5, cfl = math.huge, boundary = "open" }
    local row = { 1, 2, 3, 4, 5, 6, 7, 8 }
    local state = world:step(world:initial { velocity = { 2, 0 }, density = neap.tensor { row, row } })
    support.close(state.density:tensor()[1], { 0, 0, 1, 2, 3, 4, 5, 6 }, 0)
    support.close(state.velocity:tensor(), neap.tensor({ 2, 0 }):expand { 2, 8, 2 }, 0)
  end)

  it("keeps smoke between its bounds, at any length of step", function()
    for _, dt in ipairs { 1, 8 } do
      local density = run(plume({ 24, 32 }, { 1, 2 }, { dt = dt, cfl = math.huge }), 40).density:tensor()
      assert.is_true(density:min():item() >= 0 and density:max():item() <= 1 and density:sum():item() > 20)
    end
  end)

  it("carries smoke through frames as the solver does", function()
    local world = plume({ 24, 32 }, { 1, 2 }, { boundary = "open", cfl = math.huge })
    local state = run(world, 15)
    local velocity = field.from_frame(state.velocity:tensor(), { dx = 1, location = "face", vector = true })
    local carried = grid.advect(field.from_frame(state.density:tensor(), { dx = 1 }), velocity, 1)
    support.close(carried:tensor(), world:with({ sources = {} }):step(state).density:tensor(), 1e-5)
  end)

  it("takes a velocity at cell centres", function()
    local velocity =
      field.from_frame(neap.tensor({ 0, -1 }):expand { 3, 1, 2 }, { dx = 0.5, location = "cell", vector = true })
    local smoke = field.from_frame(neap.tensor { { 1 }, { 2 }, { 3 } }, { dx = 0.5 })
    support.close(grid.advect(smoke, velocity, 0.5):tensor(), { { 2 }, { 3 }, { 0 } }, 0)
  end)
end)

describe("a fluid", function()
  it("stays exactly still with nothing to move it", function()
    for _, solver in ipairs(SOLVERS) do
      local state =
        run(neap.fluid { size = { 7, 5, 3 }, cells = { 7, 5, 3 }, dt = 1, density = 1, pressure_solver = solver }, 3)
      assert.same({ 0, 0, 0 }, { largest(state.velocity:tensor()), state.iterations, state.residual })
    end
  end)

  it("rests in stable layers, under a lid or an open top", function()
    for _, solver in ipairs(SOLVERS) do
      for _, top in ipairs { "slip", "open" } do
        local world = neap.fluid {
          size = { 0.9, 1.3, 0.5 },
          cells = { 9, 13, 5 },
          dt = 0.05,
          pressure_solver = solver,
          boundary = { top = top },
          buoyancy = { 0, -9.81, 0 },
          density = function(_, y)
            return 2 - y
          end,
        }
        assert.is_true(largest(run(world, 20).velocity:tensor()) < 1e-5)
      end
    end
  end)

  it("falls freely through open sides", function()
    local world =
      neap.fluid { size = { 1, 1 }, cells = { 5, 5 }, dt = 0.01, boundary = "open", density = 2, buoyancy = { 1, -5 } }
    support.close(run(world, 1).velocity:tensor(), neap.tensor({ 0.02, -0.1 }):expand { 5, 5, 2 }, 1e-7)
  end)

  it("keeps the steady Taylor-Green vortex, the better the finer the grid", function()
    local function drift(cells)
      local world = neap.fluid {
        size = { math.pi, math.pi },
        cells = { cells, cells },
        dt = 1 / cells,
        velocity = function(x, y)
          return math.sin(x) * math.cos(y), -math.cos(x) * math.sin(y)
        end,
      }
      local start = world:initial().velocity:tensor()
      return rms(run(world, cells).velocity:tensor() - start) / rms(start)
    end
    -- Projecting after advection is of first order in time.
    assert.is_true(order(drift, 32) > 0.9)
    assert.is_true(drift(64) < 0.01)
  end)

  it("starts a light disc rising at half its buoyancy, as added mass has it", function()
    local disc = neap.shape.sphere { center = { 0.5, 0.5 }, radius = 0.04 }
    local world = neap.fluid {
      size = { 1, 1 },
      cells = { 200, 200 },
      dt = 1e-3,
      buoyancy = { 0, 1 },
      sources = { { shape = disc } },
    }
    assert.near(0.5e-3, run(world, 1).velocity:tensor()[101][101][2], 0.5e-5)
  end)

  it("does the same along every axis", function()
    local flat = run(plume({ 20, 27 }, { 1, 2 }), 12).density:tensor()
    support.close(run(plume({ 20, 27 }, { 2, 1 }), 12).density:tensor():transpose(), flat, 1e-3)
    local upright = run(plume({ 14, 19, 11 }, { 1, 2, 3 }), 12).density:tensor()
    support.close(run(plume({ 14, 19, 11 }, { 2, 1, 3 }), 12).density:tensor():transpose(2, 3), upright, 1e-3)
    support.close(run(plume({ 14, 19, 11 }, { 1, 3, 2 }), 12).density:tensor():transpose(1, 2), upright, 1e-3)
    support.close(run(plume({ 14, 19, 11 }, { 3, 2, 1 }), 12).density:tensor():transpose(1, 3), upright, 1e-3)
  end)

  it("does in a slab what it does in 2D", function()
    local function world(depth)
      local source = neap.shape.box { min = { 5.2, 2, depth and -9 }, max = { 9, 5.7, depth and 9 } }
      local cells = { 18, 25, depth }
      return neap.fluid {
        size = cells,
        cells = cells,
        dt = 1,
        tolerance = 1e-6,
        boundary = { top = "open" },
        buoyancy = { 0, 0.1, depth and 0 },
        sources = { { shape = source } },
      }
    end
    local flat = run(world(), 15)
    for _, depth in ipairs { 1, 3 } do
      local slab = run(world(depth), 15)
      support.close(slab.density:tensor(), flat.density:tensor():expand { depth, 25, 18 }, 1e-3)
      support.close(slab.velocity:tensor():slice(4, 1, 2), flat.velocity:tensor():expand { depth, 25, 18, 2 }, 1e-3)
    end
  end)

  it("moves alike with either pressure solver", function()
    local direct = run(plume({ 14, 19, 11 }, { 1, 2, 3 }, { pressure_solver = "direct" }), 12)
    local iterated = run(plume({ 14, 19, 11 }, { 1, 2, 3 }, { pressure_solver = "multigrid" }), 12)
    support.close(direct.velocity:tensor(), iterated.velocity:tensor(), 1e-3)
    assert.is_true(direct.iterations < iterated.iterations)
  end)

  it("leaves the divergence that it reports, within the tolerance", function()
    for _, tolerance in ipairs { 1e-2, 1e-4, 1e-6 } do
      local world = plume(
        { 600, 40 },
        { 1, 2 },
        { tolerance = tolerance, boundary = "slip", pressure_solver = "multigrid" }
      )
      local state = run(world, 3)
      local frame = state.velocity:tensor()
      local u = neap.concatenate({ frame:select(3, 1), neap.zeros { 40, 1 } }, 2)
      local v = neap.concatenate({ frame:select(3, 2), neap.zeros { 1, 600 } }, 1)
      local divergence = (u:slice(2, 2, 601) - u:slice(2, 1, 600)) + (v:slice(1, 2, 41) - v:slice(1, 1, 40))
      assert.near(largest(divergence) / largest(frame), state.residual, 1e-9)
      assert.is_true(state.residual <= tolerance and state.iterations > 0)
    end
  end)

  it("gives the same bits on any number of threads", function()
    for _, cells in ipairs { { 190, 301 }, { 45, 40, 37 } } do
      for _, solver in ipairs(SOLVERS) do
        local world = plume(cells, { 1, 2, 3 }, { pressure_solver = solver, tolerance = 1e-4, dt = 3 })
        local alone = support.on_threads(1, run, world, 3)
        for _, count in ipairs { 2, 5 } do
          local shared = support.on_threads(count, run, world, 3)
          assert.is_true(shared.velocity.samples:equals(alone.velocity.samples))
          assert.is_true(shared.density.samples:equals(alone.density.samples))
        end
      end
    end
  end)
end)
