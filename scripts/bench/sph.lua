-- The runs of sph.bench. Times are the clock's, and leave out `world:initial`.

local host = require "neap.native.host"
local neap = require "neap"
local script = require "neap.script"

local bench = {}

---Steps worlds of one `dt` in turn, so that a change in the machine's speed falls on all alike.
---@return table ... a run of each. `pace` is the seconds for a simulated one; `mean` and `worst` are of the compression
local function time(seconds, ...)
  local worlds, runs = { ... }, {}
  for i, world in ipairs(worlds) do
    runs[i] = { state = world:initial(), pace = 0, mean = 0, worst = 0, substeps = 0, iterations = 0, active = 0 }
    runs[i].particles = #runs[i].state.particles.id
  end
  local frames = math.floor(seconds / worlds[1].dt + 0.5)
  for _ = 1, frames do
    for i, run in ipairs(runs) do
      local start = host.clock()
      local state = worlds[i]:step(run.state)
      run.state, run.pace = state, run.pace + (host.clock() - start) / (frames * worlds[i].dt)
      run.mean, run.worst = run.mean + state.density_error / frames, math.max(run.worst, state.density_error)
      run.substeps, run.iterations = run.substeps + state.substeps, run.iterations + state.iterations
      run.active = run.active + (state.active or 1) / frames
    end
  end
  return unpack(runs)
end

local function dam(across, tolerance)
  local width = across * 0.01
  return (script.load("sph_dam"):world { particles = 2 * across ^ 3, width = width, tolerance = tolerance })
end

---Prints what peers/splishsplash_dam.py does.
function bench.dam(across, seconds, tolerance)
  local run = time(seconds, dam(across, tolerance))
  print(run.pace, run.particles, run.mean, run.worst, run.iterations, run.substeps)
end

function bench.scaling()
  for _, across in ipairs { 37, 80 } do
    local seconds = across < 50 and 0.2 or 0.05
    local run = time(seconds, dam(across, 1e-3))
    local each = 1e9 * run.pace * seconds / run.iterations / run.particles
    print(
      ("%7d particles: %.1f ns for each in an iteration, with %.1f iterations a substep"):format(
        run.particles,
        each,
        run.iterations / run.substeps
      )
    )
  end
end

---A scene with a way of saving work and without it, both at a `cfl` that should be the plain run's largest stable one.
function bench.saving(scene, particles, method, saving, seconds, cfl)
  local world = script.load(scene):world({ particles = particles, method = method }):with { cfl = cfl }
  local quick, plain = time(seconds, world:with { [saving] = true }, world)
  local heights = {}
  for i, run in ipairs { quick, plain } do
    heights[i] = run.state.particles.position:select(2, 2):mean():item()
  end
  local apart = 100 * (heights[1] / heights[2] - 1)
  print(("%s by %s, %d particles, %d threads:"):format(scene, method, plain.particles, neap.threads()))
  print(("  a second takes %.1f s, and %.1f with %s"):format(plain.pace, quick.pace, saving))
  print(
    ("  %.2fx as fast; %.0f%% awake; mean height %+.2f%%"):format(plain.pace / quick.pace, 100 * quick.active, apart)
  )
end

return bench
