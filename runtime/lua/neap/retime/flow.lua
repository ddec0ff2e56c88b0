-- The motion between two keys, by optical flow from coarse to fine (see modules/retime/flow.c).
--
-- It is a bundle of paths, one through each voxel at the time halfway between the keys. A path is the parabola
-- through three points: `back` leads from there to the first key, and `ahead` to the second. The velocity gives
-- the first guess, curves included, and the flow adds the `shift` that makes the keys meet.

local native = require "neap.native.volume"

local flow = {}

local SMOOTHNESS, SWEEPS, WARPS, MAX_LEVELS = 0.1, 8, 3, 7

-- A shift costs more where it departs from the velocity than where nothing else is known.
local DAMPING, DAMPING_FROM_REST = 1e-3, 1e-4

-- The velocity knows what happened between the keys, so it is given up only for a mismatch this much smaller.
local CLEARLY_BETTER = 0.65

-- Over a small part of a voxel, a cross-fade is what a solver's own advection does, and resampling only adds error.
local STILL, MOVING = 0.3, 0.8

---@class neap.Guess
---@field velocities neap.Volume[] each key's
---@field scale number

---@class neap.Paths
---@field guides neap.Volume[]
---@field where neap.Volume the voxels that smoke may pass
---@field back neap.Volume at half the keys' resolution
---@field ahead neap.Volume
---@field smoke neap.Volume how much each path carries
---@field mismatch number what is left between the keys, from 0 to about 1

---The guides at ever coarser levels, down to one at which the smoke is a few voxels across.
---@param first neap.Volume
---@param second neap.Volume
---@return neap.Volume[][]
function flow.pyramid(first, second)
  local pyramid = { { first, second } }
  local voxels = math.max(native.summary(first).voxels, native.summary(second).voxels)
  local across = native.placement(first).flat and math.sqrt(voxels / 8) or voxels ^ (1 / 3)
  repeat
    local coarser = {}
    for i, guide in ipairs(pyramid[#pyramid]) do
      coarser[i] = native.prune(native.coarsen(native.filter(guide, "mean", 1)), 0)
    end
    pyramid[#pyramid + 1], across = coarser, across / 2
  until #pyramid == MAX_LEVELS or #pyramid >= 3 and across < 4
  return pyramid
end

---The voxels that the smoke passes, if each key goes halfway along its chord or along its velocity.
local function passage(guides, chord, guess, margin)
  local parts = { { guides[1], chord, 0.5 }, { guides[2], chord, -0.5 } }
  if guess then
    parts[3] = { guides[1], guess.velocities[1], guess.scale / 2 }
    parts[4] = { guides[2], guess.velocities[2], -guess.scale / 2 }
  end
  return native.cover(native.placement(guides[1]), parts, margin)
end

local function nodes_of(where)
  return native.cover(native.coarser(native.placement(where)), { { where } }, 0)
end

---The velocity's own paths, `back` and `ahead` in six channels, weighted, for each level.
local function guessed_paths(pyramid, guess)
  local nodes = passage(pyramid[2], nil, guess, 2)
  local first, second = guess.velocities[1]:extend(nodes), guess.velocities[2]:extend(nodes)
  local back = native.trace(native.combine(first, 0.75, second, 0.25), nodes, -guess.scale / 2, 2, 2)
  local ahead = native.trace(native.combine(first, 0.25, second, 0.75), nodes, guess.scale / 2, 2, 2)
  local levels = { native.weigh(native.stack(back, ahead)) }
  for level = 2, #pyramid do
    levels[level] = native.coarsen(levels[level - 1])
  end
  return levels
end

local function shifted(search)
  local back, ahead = search.start[1], search.start[2]
  search.back = back and native.combine(back, 1, search.shift, -0.5) or native.combine(search.shift, -0.5)
  search.ahead = ahead and native.combine(ahead, 1, search.shift, 0.5) or native.combine(search.shift, 0.5)
end

---Moves a search to a level's voxels.
local function enter(search, guides, level, margin)
  local chord = search.back and native.combine(search.ahead, 1, search.back, -1)
  search.where = passage(guides, chord, search.guess, margin)
  local nodes = nodes_of(search.where)
  local guessed = search.guessed and native.extend(search.guessed[level], nodes)
  search.start = guessed and { native.pick(guessed, 1, 3), native.pick(guessed, 4, 3) } or {}
  search.shift = search.shift and search.shift:extend(nodes)
    or native.stack(native.weigh(nodes), native.weigh(native.weigh(nodes))):scale(0)
  shifted(search)
end

local function carried(search, guides)
  return native.warp(guides[1], search.where, search.back), native.warp(guides[2], search.where, search.ahead)
end

local function improve(search, guides, warps)
  for _ = 1, warps do
    local terms = native.linearise(carried(search, guides))
    search.shift = native.relax(terms, search.shift, SMOOTHNESS, search.guess and DAMPING or DAMPING_FROM_REST, SWEEPS)
    shifted(search)
  end
end

---Relative to the smoke that the paths carry, so that paths which miss it altogether do not score well.
local function score(search, guides)
  local first, second = carried(search, guides)
  local wanted = native.summary(guides[1]).squares + native.summary(guides[2]).squares
  local found = native.summary(first).squares + native.summary(second).squares
  search.smoke = native.coarsen(native.combine(first, 4, second, 4))
  return (native.mismatch(first, second) + math.max(0, wanted - found)) / wanted
end

local function search_from(guess, pyramid)
  local search = { guess = guess, guessed = guess and guessed_paths(pyramid, guess) }
  for level = #pyramid, 1, -1 do
    enter(search, pyramid[level], level, 2)
    improve(search, pyramid[level], level > 1 and WARPS or 1)
  end
  search.mismatch = score(search, pyramid[1])
  return search
end

---Searches from rest, and from the velocity if there is one, and finishes the better search.
---@param pyramid neap.Volume[][]
---@param guess neap.Guess?
---@return neap.Paths
function flow.paths(pyramid, guess)
  local best, guided = search_from(nil, pyramid), guess and search_from(guess, pyramid)
  if guided and best.mismatch > CLEARLY_BETTER * guided.mismatch then
    best = guided
  end
  improve(best, pyramid[1], 1)
  enter(best, pyramid[1], 1, 3)
  local chord, voxel = native.combine(best.ahead, 1, best.back, -1), native.voxel_size(native.placement(best.where))
  best.back = native.settle(best.back, chord, STILL * voxel, MOVING * voxel)
  best.ahead = native.settle(best.ahead, chord, STILL * voxel, MOVING * voxel)
  best.guides = pyramid[1]
  return best
end

---The displacements that lead from each voxel of `paths.where`, at a time from 0 to 1, to the two keys.
---@param paths neap.Paths
---@param time number
---@return neap.Volume back
---@return neap.Volume ahead
---@return neap.Volume smoke where there is any at that time
function flow.at(paths, time)
  local back, ahead = paths.back, paths.ahead
  if time ~= 0.5 then
    local now = native.combine(back, (1 - time) * (1 - 2 * time), ahead, time * (2 * time - 1))
    local ends = native.stack(native.combine(back, 1, now, -1), native.combine(ahead, 1, now, -1))
    ends = native.extend(native.splat(ends, now, paths.smoke), now)
    back, ahead = native.pick(ends, 1, 3), native.pick(ends, 4, 3)
  end
  local now = { where = paths.where, back = native.warp(back, paths.where), ahead = native.warp(ahead, paths.where) }
  local first, second = carried(now, paths.guides)
  return now.back, now.ahead, native.prune(native.combine(first, 1, second, 1), 0)
end

return flow
