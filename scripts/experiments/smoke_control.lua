-- Finds the forces that take a puff of smoke through key shapes, given as PNG files.
local neap = require "neap"

-- Cells to a cell of the forces' grid, and steps for which each force is held.
local COARSE, HELD = 4, 4

---A picture on the grid. Smoke is what differs from its corners, so any colour on any background will do.
local function read_key(path, cells)
  local picture = neap.read_image(path)
  local opacity, height, width = picture:slice(3, 4, 4), #picture, picture:size(2)
  local colours = neap.concatenate({ picture:slice(3, 1, 3) * opacity, opacity }, 3)
  local ink = (colours - colours:take(1, { 1, height }):take(2, { 1, width }):mean(1):mean(1)):abs():max(3)
  assert(ink:max():item() > 0, path .. ": the picture is blank")
  -- Each cell takes the mean of the pixels that it covers, with the picture in the middle of the box.
  local side = math.max(height, width) / cells
  local function overlaps(pixels)
    local rows = {}
    for cell = 1, cells do
      local from = (cell - 1 - cells / 2) * side + pixels / 2
      rows[cell] = {}
      for pixel = 1, pixels do
        rows[cell][pixel] = math.max(0, math.min(pixel, from + side) - math.max(pixel - 1, from)) / side
      end
    end
    return neap.tensor(rows)
  end
  local upright = {}
  for row = 1, cells do
    upright[row] = cells + 1 - row
  end
  return overlaps(height):matmul(ink):matmul(overlaps(width):transpose()):take(1, upright)
end

---Two shapes as PNG files in the run's folder, for when none are given.
local function draw_keys(run, world)
  local function bar(from, to)
    return neap.shape.capsule { from = from, to = to, radius = 0.06 }
  end
  local paths = {}
  for i, shape in ipairs {
    neap.shape.union(bar({ 0.3, 0.3 }, { 0.7, 0.7 }), bar({ 0.3, 0.7 }, { 0.7, 0.3 })),
    neap.shape.union(
      bar({ 0.3, 0.25 }, { 0.3, 0.75 }),
      bar({ 0.3, 0.75 }, { 0.7, 0.25 }),
      bar({ 0.7, 0.25 }, { 0.7, 0.75 })
    ),
  } do
    paths[i] = run:path(("key%d.png"):format(i))
    local drawn = neap.grid.emit(world:initial({ density = 0 }).density, shape, 1)
    neap.render(drawn, { out = paths[i], legend = false, colours = "smoke", size = 256 })
  end
  return paths
end

---The squared difference at every scale. The coarse ones draw smoke to a shape that it does not yet overlap.
local function difference(smoke, key)
  local miss, total = smoke - key, 0
  while #miss >= 4 do
    total = (miss ^ 2):mean() + total
    miss = #miss % 2 == 0 and miss:reshape({ #miss / 2, 2, #miss / 2, 2 }):mean(4):mean(2) or neap.zeros { 0 }
  end
  return total
end

return neap.experiment {
  params = {
    keys = neap.param { type = "string", help = "PNG files in order, as in a.png+b.png; a cross and an N, if absent" },
    cells = neap.param { 64, type = "integer", min = 16, max = 1024, help = "along each side; a multiple of 4" },
    steps = neap.param { 20, type = "integer", min = HELD, help = "from one key to the next" },
    simulations = neap.param { 150, type = "integer", min = 1 },
  },

  run = function(p, run)
    assert(p.cells % COARSE == 0, "cells must be a multiple of " .. COARSE)
    local side, spread = p.cells / COARSE, neap.nn.upsample(COARSE, { mode = "linear" })
    local world = neap.fluid {
      size = { 1, 1 },
      cells = { p.cells, p.cells },
      dt = 1 / p.steps,
      cfl = math.huge,
      actions = 2 * side * side,
      force = function(_, action)
        return spread(action:reshape { 1, side, side, 2 }):select(1, 1)
      end,
      density = function(x, y)
        return (x - 0.5) ^ 2 + (y - 0.4) ^ 2 < 0.22 ^ 2 and 1 or 0
      end,
    }
    local paths, keys, first = p.keys and {} or draw_keys(run, world), {}, world:initial()
    for path in (p.keys or ""):gmatch "[^+]+" do
      paths[#paths + 1] = path
    end
    -- The flow neither makes smoke nor thickens it, so a key gets as much as there is.
    for i, path in ipairs(paths) do
      local key = read_key(path, p.cells)
      keys[i] = key * (first.density:tensor():sum() / key:sum()):minimum(1 / key:max())
    end
    assert(#keys > 0, "keys names no file")

    local task = neap.control.task {
      world = world,
      initial = first,
      steps = p.steps * #keys,
      effort = 1e-3 / world.actions,
      cost = function(state, _, _, step)
        return step % p.steps == 0 and difference(state.density:tensor(), keys[step / p.steps]) * p.steps or 0
      end,
    }
    local forces = neap.zeros { math.ceil(p.steps * #keys / HELD), world.actions }
    local found = task:optimize { actions = forces, method = "lbfgs", simulations = p.simulations, lr = 5, run = run }
    neap.save(run:path "forces.h5", { forces = forces:reshape { -1, side, side, 2 } })

    local smoke, wanted, overlap = {}, {}, 0
    task:rollout(forces, nil, function(state)
      local step, density = #smoke, state.density:tensor()
      local key = keys[math.max(1, math.ceil(step / p.steps))]
      smoke[step + 1], wanted[step + 1] = density, key
      if step > 0 and step % p.steps == 0 then
        overlap = overlap + (density:minimum(key):sum() / density:maximum(key):sum()):item() / #keys
      end
    end)
    run.report:movie {
      title = "The smoke, and its next key",
      panels = { { title = "smoke", frames = neap.stack(smoke) }, { title = "key", frames = neap.stack(wanted) } },
    }
    return { energy = found.energy, uncontrolled = found.energies[1], overlap = overlap }
  end,
}
