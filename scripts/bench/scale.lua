-- The inputs and the shorter jobs of scale.bench.

local neap = require "neap"
local script = require "neap.script"

local scale = {}

---A closed ring of about so many triangles.
function scale.write_ring(path, triangles)
  local n, file = math.floor(math.sqrt(triangles / 2)), assert(io.open(path, "w"))
  local function vertex(i, j)
    return 1 + i % n * n + j % n
  end
  for k = 0, n * n - 1 do
    local around, across = 2 * math.pi * math.floor(k / n) / n, 2 * math.pi * (k % n) / n
    local reach = 0.3 + 0.1 * math.cos(across)
    file:write(
      ("v %.7f %.7f %.7f\n"):format(
        0.5 + reach * math.cos(around),
        0.5 + reach * math.sin(around),
        0.5 + 0.1 * math.sin(across)
      )
    )
  end
  for k = 0, n * n - 1 do
    local i, j = math.floor(k / n), k % n
    file:write(("f %d %d %d %d\n"):format(vertex(i, j), vertex(i + 1, j), vertex(i + 1, j + 1), vertex(i, j + 1)))
  end
  assert(file:close())
end

---Reads a mesh, and takes a step of a flow around it.
function scale.fill(path)
  local solids = { ring = { shape = neap.shape.mesh(path) } }
  local world = neap.fluid { size = { 1, 1, 1 }, cells = { 64, 64, 64 }, dt = 0.01, solids = solids }
  world:step(world:initial())
end

---Three frames of a puff that drifts through a cube.
function scale.write_cache(format, side)
  local line = {}
  for i = 1, side do
    line[i] = (i - 0.5) / side - 0.5
  end
  local x = neap.tensor(line)
  local across = x:reshape { side, 1, 1 } ^ 2 + x:reshape { side, 1 } ^ 2
  for frame = 1, 3 do
    local density = (1 - (across + (x - 0.03 * (frame - 2)) ^ 2) / 0.2):relu()
    local velocity = density:greater(0):unsqueeze(4) * neap.tensor { 0.03 * 24, 0, 0 }
    neap.vdb.write(format:format(frame), {
      { name = "density", volume = neap.volume(density, { voxel = 1 / side }), class = "fog volume" },
      { name = "velocity", volume = neap.volume(velocity, { voxel = 1 / side }) },
    })
  end
end

---Starts a scene with one parameter set, and takes four steps that are short enough to be one substep each.
function scale.step(name, parameter, value)
  local world = script.load(name):world({ [parameter] = value }):with { dt = 2e-4 }
  local state = world:initial()
  for _ = 1, 4 do
    state = world:step(state)
  end
end

return scale
