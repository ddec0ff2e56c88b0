-- Droplets: small regions of cells that hold particles. They are a splash model's labels, and how it is judged.

local native = require "neap.native.particles"
local particles = require "neap.particles"
local tensor = require "neap.native.tensor"

local droplets = {}

---The most cells in a droplet, in 2D and 3D.
local LARGEST = { [2] = 4, [3] = 8 }

---@class neap.Detached
---@field particles neap.Particles sorted
---@field is_droplet neap.Tensor 1 for each particle in one
---@field speeds neap.Tensor of each droplet

---@param set neap.Particles
---@param cells integer[]
---@param dx number
---@return neap.Detached
function droplets.find(set, cells, dx)
  local sorted, list = particles.sort({ position = set.position, velocity = set.velocity, id = set.id }, cells, dx)
  local regions, sizes = list:regions()
  local is_small = sizes:to("float32"):less_equal(LARGEST[#cells])
  local momenta = native.sum_groups(sorted.velocity, regions, #sizes)
  local speeds = particles.lengths(momenta / native.sum_groups(tensor.ones { #regions, 1 }, regions, #sizes))
  return {
    particles = sorted,
    is_droplet = is_small:take(1, regions),
    speeds = speeds:take(1, particles.rows(is_small)),
  }
end

---A run's droplets.
---@class neap.Census
---@field counts neap.Tensor in each frame
---@field speeds neap.Tensor a hundred evenly spaced quantiles, over all frames; zeros if there is no droplet

---@param speeds neap.Tensor[] of the droplets of each frame
---@return neap.Census
function droplets.census(speeds)
  local counts, all, quantiles = {}, tensor.concatenate(speeds):totable(), {}
  for i, frame in ipairs(speeds) do
    counts[i] = #frame
  end
  table.sort(all)
  for i = 1, 100 do
    quantiles[i] = all[math.ceil((i - 0.5) / 100 * #all)] or 0
  end
  return { counts = tensor.tensor(counts), speeds = tensor.tensor(quantiles) }
end

---Sets runs beside the fine runs of the same scenes. A scene's speeds weigh by its fine droplets.
---@param runs neap.Census[]
---@param fine neap.Census[]
---@return table<"count"|"count_error"|"speed"|"speed_error", number> figures the errors are shares of the fine run's
function droplets.compare(runs, fine)
  local sums = tensor.zeros { 6 }
  for i, census in ipairs(runs) do
    local weight = fine[i].counts:sum()
    sums = sums
      + tensor.stack {
        weight,
        census.counts:sum(),
        (census.counts - fine[i].counts):abs():sum(),
        weight * fine[i].speeds:mean(),
        weight * census.speeds:mean(),
        weight * (census.speeds - fine[i].speeds):abs():mean(),
      }
  end
  local total, count, miscount, fine_speed, speed, distance = unpack(sums:maximum(1e-9):totable())
  return {
    count = count / (#runs * #fine[1].counts),
    count_error = miscount / total,
    speed = speed / total,
    speed_error = distance / fine_speed,
  }
end

return droplets
