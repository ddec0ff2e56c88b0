-- Time maps, and `neap retime` on untidy sequences.
local Workspace = require "workspace"
local caches = require "caches"
local curves = require "neap.retime.curve"
local neap = require "neap"
local support = require "support"
local timing = require "neap.retime.timing"

local function refuse(format, ...)
  error(format:format(...))
end

-- Each output frame's number, input time and factor for velocities, for an input of frames 11 to 14.
local function map(o)
  local rows = {}
  for i, moment in ipairs((timing.moments({ first = 11, last = 14, step = 1 }, o, refuse))) do
    rows[i] = { moment.frame, moment.keys[1] + moment.share, moment.velocity }
  end
  return neap.tensor(rows):transpose(1, 2)
end

describe("a time map", function()
  it("goes at a speed up to the last frame, allowing for rounding", function()
    support.close(map { speed = 1.5 }, { { 11, 12, 13 }, { 11, 12.5, 14 }, { 1.5, 1.5, 1.5 } })
    assert.same({ 10, 14 }, { map({ speed = 0.333334 }):size(2), map({ speed = 0.333334 })[2][10] })
    assert.equal(31, map({ speed = 0.1 }):size(2))
  end)

  it("changes the frame rate, and leaves speeds alone", function()
    support.close(map { fps = { 24, 16 } }, { { 11, 12, 13 }, { 11, 12.5, 14 }, { 1, 1, 1 } })
  end)

  it("freezes, reverses, holds and cycles", function()
    support.close(map { freeze = 12.5, frames = { 1, 2 } }, { { 1, 2 }, { 12.5, 12.5 }, { 0, 0 } })
    support.close(map { reverse = true, speed = 2 }, { { 11, 12 }, { 14, 12 }, { -2, -2 } })
    support.close(map { speed = -2 }, map { reverse = true, speed = 2 })
    support.close(
      map { speed = 2, hold = true, frames = { 10, 13 } }:slice(1, 2, 3),
      { { 11, 11, 13, 14 }, { 0, 2, 2, 0 } }
    )
    support.close(map({ speed = 1.75, cycle = true, frames = { 12, 14 } })[2], { 12.75, 14.5, 12.25 })
    support.raises("output frame 15 would show input frame 15", map, { speed = 1, frames = { 11, 15 } })
  end)

  it("follows a function until it leaves the input", function()
    local found = map {
      curve = function(frame)
        return 11 + ((frame - 11) / 2) ^ 2
      end,
    }
    support.close(found, { { 11, 12, 13, 14 }, { 11, 11.25, 12, 13.25 }, { 0, 0.5, 1, 1.5 } })
  end)

  it("passes through a curve's keys, and never overshoots or turns back between them", function()
    local keys = { { 0, 11 }, { 2, 13.9 }, { 30, 14 }, { 40, 14 }, { 50, 12 } }
    local at = curves.through(keys, "keys")
    for i = 1, #keys - 1 do
      local from, to = keys[i], keys[i + 1]
      support.close((at(to[1])), to[2])
      for frame = from[1] + 0.01, to[1] - 0.02, 0.25 do
        local time, rate = at(frame)
        assert.is_true(rate * (to[2] - from[2]) >= 0 and (time - from[2]) * (time - to[2]) <= 0)
        support.close((at(frame + 1e-5) - time) / 1e-5, rate, 1e-3)
      end
    end
  end)

  it("reads a curve as people save it, and names the line that it cannot", function()
    local workspace = Workspace.new()
    local function read(contents)
      workspace:write("curve.csv", contents)
      local found = {}
      for i, key in ipairs(curves.read(workspace:path "curve.csv")) do
        found[i] = { key[1], key[2] }
      end
      return found
    end
    local forms = {
      "1,1\n9,2.5",
      "\239\187\191output,input\r\n1,1\r\n\r\n9, 2.5\r\n,\r\n",
      'Shot 10\r# slow\r"Input frame";"Note";"Output frame"\r1;a, b;1\r2,5;;9\r',
      "\255\254" .. ("1\t1\n9\t2.5\n"):gsub(".", "%0\0"),
      '1 1  # start\n"9","2,5",\n',
    }
    for _, form in ipairs(forms) do
      assert.same({ { 1, 1 }, { 9, 2.5 } }, read(form))
    end
    support.raises("curve.csv:3: the input frame must be a number, but is 'nan'", read, "out,in\n1,1\n2,nan\n")
    support.raises("curve.csv:1: a row must be output,input, but has 3 columns", read, "1,2,5\n")
    support.raises("curve.csv:1: the output frame must be a number", read, "1o,1\n20,2\n")
    support.raises("'1.200' could be thousands or decimals", read, "1;1,5\n1.200;2\n")
    support.raises("has no keys", read, "output,input\n")
    support.raises("x:2: output frame 1 shows input frame 3, but also 2", curves.through, { { 1, 2 }, { 1, 3 } }, "x")
  end)
end)

describe("neap retime", function()
  local workspace = Workspace.new()
  caches.write(workspace:path "in/smoke.%d.vdb", 9, 4)
  local HALF = "neap retime 'in/smoke.$F.vdb' %s/s.%%04d.vdb --speed 0.5 "

  local function same_voxels(first, second, frames)
    for _, frame in ipairs(frames) do
      for _, name in ipairs { "density", "vel" } do
        local file = ("/s.%04d.vdb"):format(frame)
        support.close(
          caches.dense(workspace:path(first .. file), name),
          caches.dense(workspace:path(second .. file), name),
          0
        )
      end
    end
  end

  it("gives a key's own values, with its velocity rescaled", function()
    support.contains(workspace:run(HALF:format "whole"), "7 frames written")
    local path = workspace:path "whole/s.0011.vdb"
    support.close(caches.dense(path), caches.drifting(1), 0)
    support.close(caches.dense(path, "vel"), caches.drift_velocity(1) / 2, 0)
    local grids, metadata = neap.vdb.read(workspace:path "whole/s.0012.vdb")
    assert.same({ "test", "fog volume" }, { metadata.author, grids.density.class })
    support.close(grids.vel.volume:tensor({ 12, 12, 18 }, { 12, 12, 18 }), { { { { 9, 6, -3 } } } }, 0.01)
  end)

  it("gives the same voxels in shards, and on one thread", function()
    workspace:run(HALF:format "parts" .. "--shard 2/3 --threads 1")
    assert.same({ "s.0012.vdb", "s.0013.vdb" }, workspace:list "parts")
    workspace:run(HALF:format "parts" .. "--shard 1/3 && " .. HALF:format "parts" .. "--shard 3/3")
    same_voxels("whole", "parts", { 9, 10, 11, 12, 13, 14, 15 })
  end)

  it("redoes only the frames whose input, time or options changed, or that were damaged", function()
    workspace:run "touch in/* && touch parts/s.0010.vdb.neap-1.tmp && truncate -s -9 parts/s.0010.vdb"
    support.contains(workspace:run(HALF:format "parts"), "1 frame written, 6 already finished")
    assert.equal(7, #workspace:list "parts")
    neap.vdb.write(workspace:path "in/smoke.12.vdb", caches.drifting_grids(3))
    support.contains(workspace:run(HALF:format "parts"), "2 frames written, 5 already finished")
    support.contains(workspace:run(HALF:format "parts" .. "--method blend --frames 10"), "1 frame written")
    local output, notes = workspace:run "neap retime in 'parts/s.####.vdb' --speed 1"
    support.contains(output, "4 frames written")
    support.contains(notes, "3 files from before")
  end)

  it("names a missing, truncated or corrupt frame, and finishes the frames that do not need it", function()
    local faults = { ["rm"] = "missing", ["truncate -s 900"] = "truncated", ["echo smoke >"] = "corrupt" }
    for command, word in pairs(faults) do
      workspace:run(("rm -rf bad out && cp -r in bad && %s bad/smoke.10.vdb"):format(command))
      local notes = workspace:fails("neap retime 'bad/smoke.#.vdb' 'out/s.####.vdb' --speed 0.5", 1, "3 output frames")
      assert.is_truthy(notes:find("bad/smoke.10.vdb: the %a+ is " .. word))
      assert.same({ "s.0009.vdb", "s.0013.vdb", "s.0014.vdb", "s.0015.vdb" }, workspace:list "out")
    end
  end)

  it("never overwrites its input", function()
    workspace:run "ln -s in alias && mkdir links && ln -s ../whole/s.0009.vdb links/a.9.vdb"
    workspace:fails("neap retime in 'alias/new/../smoke.####.vdb' --speed 2", 2, "would overwrite the input")
    workspace:fails("neap retime links 'whole/s.####.vdb' --speed 2", 2, "would overwrite the input links/a.9.vdb")
  end)

  it("takes a curve from a Lua file, and checks itself", function()
    workspace:write("ramp.lua", "return function(frame) return 9 + (frame - 1) / 4 end")
    workspace:run "neap retime in 'ramp/s.####.vdb' --curve ramp.lua --frames 5..5"
    support.close(caches.dense(workspace:path "ramp/s.0005.vdb"), caches.drifting(1), 0)
    local flow = workspace:run("neap retime in report --check"):match "1 in 2 .* ([%d.]+)\nSee report/check.csv"
    assert.is_true(tonumber(flow) < 0.03)
  end)

  it("keeps the files' names in a folder, and brings Blender's noise along", function()
    workspace:run "neap retime in named --speed 2"
    assert.same({ "smoke.0009.vdb", "smoke.0010.vdb" }, workspace:list "named")
    caches.write(workspace:path "bake/data/fluid_data_%04d.vdb", 1, 2)
    caches.write(workspace:path "bake/noise/fluid_noise_%04d.vdb", 1, 2, function(time)
      return { { name = "density", volume = caches.volume(2 * caches.drifting(time)) } }
    end)
    support.contains(workspace:run "neap retime bake slow --speed 0.5", "6 frames written")
    for name, amount in pairs { data = 1, noise = 2 } do
      local found = caches.dense(workspace:path(("slow/%s/fluid_%s_0002.vdb"):format(name, name)))
      assert.is_true(caches.error(found, amount * caches.drifting(0.5)) < 0.05, name)
    end
    support.contains(select(2, workspace:run "neap retime bake 'one/s.#.vdb' --speed 1"), "also has noise")
    workspace:fails("neap retime bake bake/ --speed 1", 2, "would overwrite the input")
  end)

  it("says what is wrong with a call", function()
    local calls = {
      ["in 'o.#.vdb'"] = "the new timing is missing: give --speed",
      ["in 'o.#.vdb' --speed 1 --fps 24:48"] = "only one of --speed",
      ["in 'o.#.vdb' --speed slow"] = "--speed must be a number",
      ["in 'o.#.vdb' --speed 1e-9"] = "the most is",
      ["in 'o.#.vdb' --speed 1 --shard 0/2"] = "a part and their count, from 1",
      ["in 'o.#.vdb' --speed 1 --method flwo"] = "did you mean 'flow'",
      ["in 'o.#.vdb' --speed 1 --velocity vell"] = "did you mean 'vel'",
      ["in o.vdb --speed 1"] = "the output must be a pattern",
      ["in/smoke.9.vdb 'o.#.vdb' --speed 1"] = "did you mean in/smoke.####.vdb",
      ["in/smoke.$F4.vdb 'o.#.vdb' --speed 1"] = "needs single quotes",
    }
    for words, message in pairs(calls) do
      workspace:fails("neap retime " .. words, 2, message)
    end
    workspace:fails("neap retime 'in/smok.#.vdb' 'o.#.vdb' --speed 1", 1, "there is in/smoke.####.vdb")
  end)
end)
