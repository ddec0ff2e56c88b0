-- A block of snow or water that drops onto a ball and comes apart, and a plough. Times are the clock's.

local host = require "neap.native.host"
local neap = require "neap"
local script = require "neap.script"
local tree = require "neap.tree"

---The options for a cube of about so many particles, which lands at 2 m/s.
local function block(count, spacing, device)
  local side = spacing * count ^ (1 / 3)
  local ball = neap.shape.sphere { center = { 1.5 * side, 0, 1.5 * side }, radius = side / 3 }
  return {
    size = { 3 * side, 2 * side, 3 * side },
    spacing = spacing,
    dt = 1 / 60,
    device = device,
    fill = neap.shape.box { min = { side, 0.35 * side, side }, max = { 2 * side, 1.35 * side, 2 * side } },
    velocity = { 0, -2, 0 },
    solids = { ball = { shape = ball } },
  }
end

---@return number seconds of a substep
local function time(name, world, seconds)
  local state, substeps = world:step(world:initial()), 0 -- a device compiles in the first
  local start, first = host.clock(), state.time
  while state.time < seconds do
    state = world:step(state)
    substeps = substeps + state.substeps
  end
  local spent = host.clock() - start
  local line = "%-28s %6d particles: %6.2f ms a substep of %.2f ms, %5.0f a second; %.2f times real time"
  local passed = state.time - first
  print(
    line:format(
      name,
      #state.particles.id,
      1e3 * spent / substeps,
      1e3 * passed / substeps,
      substeps / spent,
      passed / spent
    )
  )
  return spent / substeps
end

return function(device)
  for _, spacing in ipairs { 0.1, 0.05, 0.03, 0.02 } do
    time(("a block, %g m apart"):format(spacing), neap.snow(block(20000, spacing, device)), 1.5)
  end
  time("snow_plough, 0.03 m apart", script.load("snow_plough"):world { spacing = 0.03, device = device }, 2)
  local given = block(111000, 0.02, device)
  local snow = time("a block of snow", neap.snow(given), 0.3)
  local water = time("the same of water, by WCSPH", neap.sph(tree.merge(given, { method = "wcsph" })), 0.3)
  print(("A substep of snow costs %.2f of WCSPH's, on %d threads."):format(snow / water, neap.threads()))
end
