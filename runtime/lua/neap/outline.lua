-- The fields that a state derives from its particles, by which it is drawn, meshed, exported and retimed.

local domain = require "neap.domain"
local field = require "neap.field"
local geometry = require "neap.native.geometry"
local native = require "neap.native.liquid"
local particles = require "neap.particles"
local shape = require "neap.shape"
local tensor = require "neap.native.tensor"

local outline = {}

-- A large box with few particles gets wider cells than they deserve.
local MAX_CELLS = 2 ^ 23

---The entries `volume`, `level_set` and `velocity`, and `solid` if there is a cover.
---@param on neap.Domain
---@param share number of a cell's volume, that a particle has
---@param tank_of fun(state: neap.State): neap.Tank
---@param cover_of (fun(state: neap.State): neap.Tensor)?
---@return table<string, fun(state: neap.State): any>
function outline.entries(on, share, tank_of, cover_of)
  local function from_flow(measure)
    return function(state)
      local set, list =
        particles.sort({ position = state.particles.position, velocity = state.particles.velocity }, on.cells, on.dx)
      local flow = tank_of(state):flow(list, set, share)
      local result = measure(flow)
      flow:close()
      return result
    end
  end
  return {
    volume = from_flow(function(flow)
      return flow:volume()
    end),
    level_set = from_flow(function(flow)
      return field.from_frame(flow:level_set(), { dx = on.dx })
    end),
    velocity = from_flow(function(flow)
      return field.from_frame(flow:velocity(), { dx = on.dx, location = "face", vector = true })
    end),
    solid = cover_of and function(state)
      return field.from_frame(cover_of(state), { dx = on.dx })
    end,
  }
end

---Square cells of about `wanted` that cover a box, and overhang it as little as they can.
---@param size number[]
---@param wanted number
---@return integer[] cells
---@return number dx
local function fit_cells(size, wanted)
  local best, least = {}, math.huge
  for _, side in ipairs { wanted, unpack(size) } do
    for count = math.ceil(side / wanted / 1.05), math.floor(side / wanted * 1.05) do
      local dx, cells = side / count, {}
      local cost = 4 * math.abs(dx / wanted - 1)
      for axis, length in ipairs(size) do
        cells[axis] = math.max(math.ceil(length / dx - 1e-6), 2)
        cost = cost + math.abs(cells[axis] - length / dx)
      end
      if cost < least - 1e-9 then
        best, least = { cells, dx }, cost
      end
    end
  end
  return best[1], best[2]
end

---A tank in which what overhangs the box is solid too.
---@param on neap.Domain
---@param size number[]
---@param solids neap.PlacedShape?
---@return neap.Tank
function outline.tank(on, size, solids)
  local parts = { solids }
  for axis, length in ipairs(size) do
    if on.cells[axis] - length / on.dx > 0.01 then
      local inward = tensor.zeros { #size }
      inward[axis] = -1
      parts[#parts + 1] = geometry.primitive("the box", "half_space", tensor.tensor(size), inward)
    end
  end
  return (native.tank(on, 2, 0, parts[1] and geometry.combine("the box", "union", parts)))
end

---Gives a world of particles with no grid of its own its `derived`, `unstored` and `attributes`.
---@param who string
---@param world table with `size` and `spacing`
---@param solids_of (fun(state: neap.State): neap.PlacedShape?)? absent if it has no solids
function outline.describe(who, world, solids_of)
  local size, dim = world.size, #world.size
  local box = size[1] * size[2] * (size[3] or 1)
  local cells, dx = fit_cells(size, math.max(2 * world.spacing, (box / MAX_CELLS) ^ (1 / dim)))
  local on, latest = domain.new(who, cells, dx), nil
  local function held(state)
    local solids = solids_of and solids_of(state)
    if not (latest and (solids == latest.solids or shape.equal(assert(solids), latest.solids))) then
      latest = { solids = solids, tank = outline.tank(on, size, solids) }
    end
    return latest
  end
  world.derived = outline.entries(on, (world.spacing / dx) ^ dim, function(state)
    return held(state).tank
  end, solids_of and function(state)
    local now = held(state)
    now.cover = now.cover or native.tank(on, 1, 0, now.solids):cover()
    return now.cover
  end)
  world.unstored = { volume = true }
  world.attributes = { particle_spacing = world.spacing, box_x = size[1], box_y = size[2], box_z = size[3] }
end

return outline
