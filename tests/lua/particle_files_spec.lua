-- Exporting and retiming particles. tests/outside has other programs read the results.

local Workspace = require "workspace"
local neap = require "neap"
local particles = require "neap.particles"
local support = require "support"

local function apart(first, second)
  local a, b = particles.pair(first, second)
  return particles.lengths(first.position:take(1, a) - second.position:take(1, b)):mean():item(), #a
end

local HEADER = "ply\r\nformat ascii 1.0\r\nelement vertex %d\r\nproperty uint id\r\n"
  .. ("property double %s\r\n"):rep(6):format("x", "y", "z", "vx", "vy", "vz")
  .. "end_header\r\n"

describe("particles", function()
  local workspace = Workspace.new()
  local function read(name, frame)
    return neap.dataset(workspace:path(name)):particles(1, frame)
  end

  setup(function()
    workspace:run "neap dam cells=24x18x8 frames=9 --out dam && neap convert dam 'all/p.##.ply' --particles"
  end)

  it("come back from a PLY file that is written and read in several pieces", function()
    local count = 2 ^ 19 + 5
    local set = { position = neap.randn { count, 3 }, id = require("neap.native.particles").count_from(1, count) }
    require("neap.formats.ply").write_points(workspace:path "many.1.ply", set)
    local found = read("many.#.ply", 1)
    assert(found.position:equals(set.position) and found.id:equals(set.id))
  end)

  it("come back from PLY files as they were", function()
    for name, column in pairs(read("dam", 5)) do
      assert(column:equals(read("all", 5)[name]))
    end
    support.close(neap.dataset(workspace:path "all/p.##.ply").dt, 1 / 60, 1e-9)
    workspace:run "neap convert all again.h5 && neap convert again.h5 'v.#.vtkhdf'"
    workspace:run "neap convert dam last.png --frames 9"
    assert(read("again.h5", 9).id:equals(read("dam", 9).id))
  end)

  it("give a surface that a shape reads as the liquid", function()
    workspace:run "neap convert dam surface.obj --frames 1"
    local distance =
      neap.shape.mesh(workspace:path "surface.obj"):distance(neap.tensor { { 0.1, 0.35, 0.13 }, { 0.1, 0.25, 0.13 } })
    support.close(distance, { 0.05, -0.05 }, 0.004)
    workspace:fails("neap convert dam surface.obj", 2, "must be a pattern")
    workspace:fails("neap convert dam 's.#.ply' --secondary", 1, "no set of particles named 'secondary'")
  end)

  it("are retimed nearer to the frames that were left out than by blending", function()
    workspace:run "neap retime dam fast.h5 --fps 4:1 && neap retime fast.h5 slow.h5 --fps 1:4"
    workspace:run "neap retime fast.h5 'blend/p.##.ply' --fps 1:4 --method blend"
    local truth = read("dam", 7)
    local error, count = apart(truth, read("slow.h5", 7))
    assert(count == #truth.id and error < apart(truth, read("blend", 7)) / 4)
    local function wet(name)
      return neap.dataset(workspace:path(name)):read("level_set", 1, 7, 7):less(0):slice(4, 1, 14)
    end
    assert((wet "slow.h5" - wet "dam"):abs():sum():item() < 0.01 * wet("dam"):sum():item())
  end)

  it("of another program are matched by id, and fly on their parabolas", function()
    workspace:write("in.1.ply", HEADER:format(3) .. "7 0 0 0 1 5 0\r\n8 0 0 1 2 5 0\r\n3 9 9 9 0 0 0\r\n")
    workspace:write("in.2.ply", HEADER:format(3) .. "8 2 0 1 2 -5 0\r\n9 5 5 5 0 0 0\r\n7 1 0 0 1 -5 0\r\n")
    workspace:run "neap retime 'in.#.ply' 'out.#.ply' --speed 1/4"
    local early, late = read("out.#.ply", 2), read("out.#.ply", 4)
    assert.same({ { 7, 8, 3 }, { 7, 8, 9 } }, { early.id:totable(), late.id:totable() })
    support.close(early.position[2], { 0.5, 5 / 4 - 5 / 16, 1 }, 1e-5)
    support.close(early.velocity[2], { 0.5, 2.5 / 4, 0 }, 1e-5)
    workspace:fails("neap retime 'in.#.ply' 'in.#.ply' --speed 1/4", 2, "would overwrite")
    workspace:write("in.2.ply", HEADER:format(3) .. "8 2 0 1 2 -5 0\r\n9 5 5 5 0 0 0\r\n")
    workspace:fails("neap retime 'in.#.ply' 'out.#.ply' --speed 1/4", 1, "in.2.ply: vertex 3 lacks a number")
    workspace:write("in.2.ply", HEADER:format(3e9))
    workspace:fails("neap retime 'in.#.ply' 'out.#.ply' --speed 1/4", 1, "in.2.ply: the file is truncated")
  end)

  it("are a dataset in any file that has their offsets", function()
    local set = { position = neap.rand { 5, 2 }, id = neap.tensor({ 1, 2, 1, 2, 3 }, "int64") }
    set.offsets = neap.tensor({ 0, 2, 5 }, "int64")
    neap.save(workspace:path "other.h5", { particles = set })
    assert.same({ 1, 2, 3 }, read("other.h5", 2).id:totable())
    set.offsets[3] = 6
    neap.save(workspace:path "other.h5", { particles = set })
    support.raises("to go with its offsets", read, "other.h5", 1)
  end)
end)
