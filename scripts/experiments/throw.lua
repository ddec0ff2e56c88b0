-- Finds the velocity and the spin with which a plank, thrown through a fluid, ends at a given place and angle.
local neap = require "neap"

local START, SECONDS = { 0.4, 0.45 }, 0.6

local function plank(at, angle)
  local rod = neap.shape.capsule { from = { -0.12, 0 }, to = { 0.12, 0 }, radius = 0.08 }
  return rod:rotate(angle):translate(at)
end

-- The unknowns are how far it would go and turn in a vacuum, so that each moves the result about as much.
local function launch(throw)
  local rates = throw / SECONDS
  return { bodies = { plank = { velocity = rates:slice(1, 1, 2), angular_velocity = rates:select(1, 3) * 4 } } }
end

local function task_of(world, throw, target)
  return neap.control.task {
    world = world,
    steps = math.floor(SECONDS / world.dt + 0.5),
    initial = function()
      return launch(throw)
    end,
    final = function(state)
      local body = state.bodies.plank
      return ((neap.concatenate { body.position, body.orientation:reshape { 1 } / 4 } - target) ^ 2):sum()
    end,
  }
end

local function film(run, world, task, target)
  local ghost = world:with { solids = { ghost = { shape = plank(target:slice(1, 1, 2), 4 * target[3]) } } }
  local cover, frames = ghost:initial().solid:tensor(), {}
  task:rollout(nil, nil, function(state)
    local speed = (state.velocity:tensor() ^ 2):sum(3):sqrt()
    frames[#frames + 1] = { speed_and_target = speed + cover, solid = state.solid, time = state.time }
  end)
  neap.render(frames, { out = run:path "movie.png", field = "speed_and_target", size = 512, fps = 15 })
  run.report:image { file = "movie.png", title = "The best throw", caption = "The fluid's speed, over the target." }
end

return neap.experiment {
  params = {
    cells = neap.param { { 80, 50 }, length = 2 },
    relative_density = neap.param { 4, type = "number", min = 1e-3, help = "the plank's, over the fluid's" },
    targets = neap.param { 3, type = "integer", min = 1, help = "drawn at random" },
    simulations = neap.param {
      30,
      type = "integer",
      min = 1,
      help = "that L-BFGS may run for each, with their gradients",
    },
    baseline = neap.param { 200, type = "integer", min = 1, help = "and that CMA-ES runs" },
  },

  run = function(p, run)
    local world = neap.fluid {
      size = { p.cells[1] / p.cells[2], 1 },
      cells = p.cells,
      dt = 0.02,
      cfl = math.huge,
      viscosity = 2e-3,
      gravity = { 0, -2 },
      solids = { plank = { shape = plank(START, 0), relative_density = p.relative_density } },
    }
    local rows, ratios, losses = {}, {}, {}
    for i in run:progress(p.targets, "targets") do
      local target = neap.tensor { 0.9, 0.35, -0.25 } + neap.rand { 3 } * neap.tensor { 0.3, 0.3, 0.5 }
      local function search(settings)
        settings.variables = target - neap.tensor { START[1], START[2], 0 }
        local task = task_of(world, settings.variables, target)
        return task:optimize(settings), task
      end
      local blind = search { method = "cma_es", simulations = p.baseline, spread = 0.2 }
      local found, task = search { method = "lbfgs", simulations = p.simulations, lr = 0.4 }
      local needed = 1
      while found.energies[needed] and found.energies[needed] > blind.energy do
        needed = needed + 1
      end
      ratios[i], losses[i] = found.energies[needed] and p.baseline / needed or 0, found.energy
      rows[i] = { i, blind.energy, found.energy, found.energies[needed] and needed or "none" }
      if i == 1 then
        film(run, world, task, target)
      end
    end
    run.report:table("Targets", { "", "CMA-ES's loss", "L-BFGS's loss", "Its simulations to match CMA-ES" }, rows)
    table.sort(ratios)
    table.sort(losses)
    local middle = math.ceil(p.targets / 2)
    return { loss = losses[middle], times_fewer = ratios[middle], least_times_fewer = ratios[1] }
  end,
}
