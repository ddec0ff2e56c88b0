-- The scene `dam` with and without splashes, and plain on cells half the size. Times are the processor's.

local neap = require "neap"
local scene = require("neap.script").load "dam"

local CELL, FINE_FRAMES = 0.005, 3

---The coarse particles, each as eight, so that the fine run need not be simulated from the start.
local function refined(set)
  local positions, velocities = {}, {}
  for corner = 0, 7 do
    local offset = neap.tensor { corner % 2, math.floor(corner / 2) % 2, math.floor(corner / 4) } - 0.5
    positions[corner + 1], velocities[corner + 1] = set.position + offset * (CELL / 4), set.velocity
  end
  return neap.concatenate(positions), neap.concatenate(velocities)
end

local function timed(run)
  local start = os.clock()
  run.state = run.world:step(run.state)
  run.seconds, run.substeps = run.seconds + os.clock() - start, run.substeps + run.state.substeps
  run.simulated = run.simulated + run.world.dt
end

---@param n integer cells along the tank
return function(n)
  local runs = {}
  for i, name in ipairs { "plain", "splashes", "plain, fine" } do
    local cells = i == 3 and 2 * n or n
    local world = scene:world { cells = { cells, cells * 15 / 16, cells * 5 / 16 }, length = n * CELL, splash = i == 2 }
    runs[i] = { name = name, world = world, seconds = 0, substeps = 0, simulated = 0 }
    neap.seed(1)
    runs[i].state = i < 3 and world:initial()
  end
  -- Until the wave has climbed the far wall. The fine run is sampled at even times, from the plain run's state.
  local frames, fine = 2 * FINE_FRAMES * math.ceil(6 * math.sqrt(n * CELL)), runs[3]
  fine.world = fine.world:with { dt = 4 * CELL / 10 }
  for frame = 1, frames do
    timed(runs[1])
    timed(runs[2])
    if frame % (frames / FINE_FRAMES) == frames / FINE_FRAMES / 2 then
      local position, velocity = refined(runs[1].state.particles)
      position = position:maximum(0):minimum(neap.tensor(fine.world.size))
      fine.state = fine.world:initial { particles = { position = position, velocity = velocity } }
      timed(fine)
    end
  end
  for _, run in ipairs(runs) do
    local step, second = run.seconds / run.substeps, run.seconds / run.simulated
    local format = "%-12s %8d particles %8.1f ms a substep (%.2fx the splashes') %8.1f s a second (%.2fx)"
    local steps, seconds = step * runs[2].substeps / runs[2].seconds, second * runs[2].simulated / runs[2].seconds
    print(format:format(run.name, #run.state.particles.id, 1e3 * step, steps, second, seconds))
  end
end
