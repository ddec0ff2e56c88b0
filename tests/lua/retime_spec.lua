-- What retiming makes of the frames between keys.
local Workspace = require "workspace"
local caches = require "caches"
local native = require "neap.native.volume"
local neap = require "neap"
local progress = require "neap.progress"
local support = require "support"
local tree = require "neap.tree"

local say, said = progress.say, ""

-- Retimes two keys, and gives the path of the frame at this time between them.
local function between(grids_at, time, given)
  local folder = support.folder()
  caches.write(folder .. "/in.%d.vdb", 1, 2, grids_at)
  neap.retime(folder .. "/in.#.vdb", folder .. "/out.#.vdb", tree.merge({ speed = time, frames = { 2, 2 } }, given))
  return folder .. "/out.2.vdb"
end

local function assert_below(less, more)
  assert(less < more, ("%g is not below %g"):format(less, more))
end

local function drift_error(grids_at, given)
  return caches.error(caches.dense(between(grids_at, 0.25, given)), caches.drifting(0.25))
end

local function smoke_only(values_at)
  return function(time)
    return { { name = "density", volume = caches.volume(values_at(time)) } }
  end
end

describe("retiming", function()
  before_each(function()
    said = ""
    progress.say = function(format, ...)
      said = said .. format:format(...) .. "\n"
    end
  end)

  after_each(function()
    progress.say = say
  end)

  it("follows a drifting puff by each method that moves it, and prints the fitted scale", function()
    assert_below(0.2, drift_error(nil, { method = "nearest" }))
    assert_below(0.2, drift_error(nil, { method = "blend" }))
    assert_below(drift_error(nil, { method = "advect" }), 0.06)
    assert_below(drift_error(nil, { method = "paper" }), 0.06)
    assert_below(drift_error(nil, { velocity = "none" }), 0.03)
    assert_below(drift_error(), 0.03)
    support.close(tonumber(said:match "'vel': scale ([%d.]+)") * 24, 1, 0.04)
    assert_below(0.15, drift_error(nil, { method = "advect", velocity_scale = 1 / 96 }))
  end)

  it("takes velocity that is staggered, split, coarser, or has a name of its own", function()
    local function with(velocity_of)
      return function(time)
        return { caches.drifting_grids(time)[1], velocity_of(caches.drift_velocity(time)) }
      end
    end
    local function part(values, axis)
      local origin = { 0, 0, 0 }
      origin[axis] = -caches.VOXEL / 2
      local volume = neap.volume(values:select(4, axis), { voxel = caches.VOXEL, origin = origin })
      return { name = "vel." .. ("xyz"):sub(axis, axis), volume = volume }
    end
    local kinds = {
      function(values)
        return { name = "velocity", volume = caches.volume(values), class = "staggered" }
      end,
      function(values)
        return part(values, 1), part(values, 2), part(values, 3)
      end,
      function()
        local values = neap.ones { 11, 11, 11, 1 } * neap.tensor(caches.DRIFT)
        return { name = "v", volume = neap.volume(values, { voxel = 3 * caches.VOXEL }) }
      end,
    }
    for _, kind in ipairs(kinds) do
      assert_below(drift_error(with(kind), { method = "advect" }), 0.06)
    end
    local wind = with(function(values)
      return { name = "wind", volume = caches.volume(values) }
    end)
    assert_below(0.2, drift_error(wind, { method = "advect" }))
    support.contains(said, "no velocity at frame 1")
    assert_below(drift_error(wind, { method = "advect", velocity = "wind" }), 0.06)
  end)

  it("carries a small puff across a gap many times its size, and leaves no ghost", function()
    local function fast(time)
      return caches.puff({ 4 + 23 * time, 10 + 9 * time, 16 }, 3.5)
    end
    local function grids_at(time)
      local velocity = (fast(time) * 1e20):minimum(1):unsqueeze(4) * neap.tensor { 23, 9, 0 }
      return { smoke_only(fast)(time)[1], { name = "vel", volume = caches.volume(velocity) } }
    end
    for _, time in ipairs { 0.1, 0.5, 0.8 } do
      assert_below(caches.error(caches.dense(between(grids_at, time)), fast(time)), 0.12)
    end
  end)

  it("follows an arc, where the keys alone would give its chord", function()
    local function orbit(time)
      return caches.puff({ 16 + 9 * math.cos(1.4 * time), 16 + 9 * math.sin(1.4 * time), 16 }, 4.5)
    end
    local x, y, z = caches.axes()
    local zero = x * 0 + y * 0 + z * 0
    local spin = caches.volume(neap.stack({ 16 - y + zero, x - 16 + zero, zero }, 4))
    local path = between(function(time)
      return { smoke_only(orbit)(time)[1], { name = "vel", volume = spin } }
    end, 0.4)
    assert_below(caches.error(caches.dense(path), orbit(0.4)), 0.1)
  end)

  it("keeps an emitter in place, though the velocity passes through it", function()
    local emitter = caches.puff({ 16, 6, 16 }, 4)
    local function plume(time)
      return emitter + caches.puff({ 16, 20 + 4 * time, 16 }, 5)
    end
    local upwards = caches.volume(neap.ones { 32, 32, 32, 1 } * neap.tensor { 0, 1, 0 })
    local function grids_at(time)
      return { smoke_only(plume)(time)[1], { name = "vel", volume = upwards } }
    end
    local found = caches.dense(between(grids_at, 0.5, { velocity_scale = 1 }))
    support.close(found:slice(2, 1, 11), emitter:slice(2, 1, 11), 5e-3)
    assert_below(caches.error(found, plume(0.5)), 0.03)
  end)

  it("is a cross-fade where the smoke moves a small part of a voxel", function()
    local slow = smoke_only(function(time)
      return caches.drifting(time / 30)
    end)
    support.close(caches.dense(between(slow, 0.5)), caches.dense(between(slow, 0.5, { method = "blend" })), 1e-3)
  end)

  it("keeps mass and sharpness on the line between the keys'", function()
    local x, y, z = caches.axes()
    local function mottled(time)
      local grain = ((x - 2.5 * time) * 2):sin() * (y * 1.7 + time):sin() * (z * 2.1):sin()
      return caches.puff({ 14 + 2.5 * time, 16, 16 }, 10 + time) * (1 + grain)
    end
    local first, second = caches.volume(mottled(0)), caches.volume(mottled(1))
    for _, time in ipairs { 0.1, 0.3, 0.6 } do
      local found = neap.vdb.read(between(smoke_only(mottled), time)).density.volume
      support.close(found:summary().sum / (first:summary().sum * (1 - time) + second:summary().sum * time), 1, 1e-3)
      support.close(
        native.variation(found) / (native.variation(first) * (1 - time) + native.variation(second) * time),
        1,
        0.06
      )
    end
  end)

  it("lines up keys whose transforms differ, and gives the nearest one's", function()
    local function grids_at(time)
      local origin = { -5 * time * caches.VOXEL, 0, 0 }
      local volume =
        neap.volume(caches.drifting(time), { voxel = caches.VOXEL, origin = origin, min = { 5 * time, 0, 0 } })
      return { { name = "density", volume = volume } }
    end
    assert_below(drift_error(grids_at), 0.03)
    assert_below(
      caches.error(caches.dense(between(grids_at, 0.75), "density", { 5, 0, 0 }), caches.drifting(0.75)),
      0.03
    )
  end)

  it("fades in from an empty frame, and carries a grid that only one key has", function()
    for _, method in ipairs { "blend", "advect", "paper", "flow" } do
      local path = between(function(time)
        return time == 0 and {} or smoke_only(caches.drifting)(1)
      end, 0.25, { method = method })
      support.close(caches.dense(path), caches.drifting(1) * 0.25, 1e-6)
    end
    local path = between(function(time)
      local grids = caches.drifting_grids(time)
      grids[3] = time == 1 and { name = "flame", volume = grids[1].volume } or nil
      return grids
    end, 0.25)
    support.close(caches.dense(path, "flame"):sum() / caches.drifting(1):sum(), 0.25, 1e-3)
  end)

  it("gives two puffs 100,000 voxels apart the values and the memory of two that are near", function()
    local function cost(gap)
      local function grids_at(time)
        local grids = caches.drifting_grids(time)
        for i, values in ipairs { caches.drifting(time), caches.drift_velocity(time) } do
          grids[i].volume = grids[i].volume:add(neap.volume(values, { voxel = caches.VOXEL, min = { gap, gap, -gap } }))
        end
        return grids
      end
      local leaves, cover = 0, native.cover
      native.cover = function(...)
        local region = cover(...)
        leaves = leaves + region:summary().leaves
        return region
      end
      local path = between(grids_at, 0.25)
      native.cover = cover
      assert_below(caches.error(caches.dense(path, "density", { gap, gap, -gap }), caches.drifting(0.25)), 0.03)
      return leaves
    end
    assert_below(cost(100000), 1.3 * cost(64))
  end)

  it("refuses a scale that cannot be right", function()
    support.raises("scale cannot be right", between, nil, 0.5, { velocity_scale = 1000 })
  end)

  it("retimes a run's frames in 2D and 3D, and exports those in 3D", function()
    local workspace = Workspace.new()
    workspace:run "neap moving_source cells=24x32 frames=40 --out flat"
    local found =
      neap.retime(workspace:path "flat", workspace:path "check", { check = true, keep = 4, frames = { 30, 39 } })
    assert_below(found.check.errors[4].flow, found.check.errors[4].blend)
    support.contains(workspace:read "check/check-4.png", "PNG")

    workspace:run "neap plume3d cells=16x24x16 frames=4 --out deep --vdb && neap retime deep slow.h5 --speed 1/2"
    local keys, slow = neap.dataset(workspace:path "deep/frames.h5"), neap.dataset(workspace:path "slow.h5")
    assert.same({ 7, keys.dt, keys.dx, "face" }, { slow.frames, slow.dt, slow.dx, slow.location })
    support.close(slow:read("density", 1, 7, 7), keys:read("density", 1, 4, 4), 0)
    support.close(slow:read("velocity", 1, 7, 7), keys:read("velocity", 1, 4, 4) / 2, 0)
    local grids = neap.vdb.read(workspace:path "deep/vdb/frame.0003.vdb")
    support.close(grids.velocity.volume:tensor({ 0, 0, 0 }, { 15, 23, 15 }), keys:read("velocity", 1, 4, 4)[1], 0)
    assert.equal("staggered", grids.velocity.class)
    support.contains(workspace:run "neap retime deep slow.h5 --speed 1/2", "7 already finished")
    workspace:fails("neap retime slow.h5 ./slow.h5 --speed 1/2", 2, "would overwrite the input")
    workspace:fails("neap convert flat 'a.#.vdb'", 1, "for 3D flows")
  end)

  local jet = support.shared "files/vdb/blender_gas"
  local with_shared = jet and it or pending

  with_shared("beats a cross-fade on Blender's fast jet, with the scale from its config files", function()
    local errors = neap.retime(jet, support.folder(), { check = true, keep = 2, frames = { 4, 6 } }).check.errors[2]
    assert_below(errors.flow, 0.5 * errors.blend)
    support.contains(said, "moves 0.1042 voxels an input frame (from Blender's config files)")
  end)
end)
