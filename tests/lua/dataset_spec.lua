local dataset = require "neap.dataset"
local neap = require "neap"
local support = require "support"
local system = require "neap.native.system"
local writer = require "neap.writer"

local path, velocity

before_each(function()
  neap.seed(1)
  path, velocity = support.folder() .. "/data.h5", neap.randn { 3, 5, 4, 6, 2 }
end)

local function open(tensors, attributes)
  neap.save(path, tensors, attributes)
  return dataset.open_quietly(path)
end

local function layout(extra)
  return require("neap.tree").merge({ sequences = 3, frames = 5, arrays = { velocity = velocity[1][1] } }, extra)
end

local function fill(output)
  for sequence = 1, 3 do
    output:write("velocity", sequence, 1, velocity[sequence])
  end
end

describe("neap.dataset", function()
  it("assumes nothing of a file that holds only a velocity", function()
    local data = open { velocity = velocity }
    assert.same({ 3, 5, 0, { "velocity" } }, { data.sequences, data.frames, data.actions, data.names })
    assert.same({ 4, 6, 2 }, data:shape "velocity")
    assert.same({}, { data.dx, data.dt, data.location, data:time(), (next(data:params())) })
  end)

  it("reads the same bits from chunks, from a contiguous array, and from the cache", function()
    local function check(data)
      assert.is_true(velocity[2]:equals(data:read("velocity", 2)))
      assert.is_true(velocity[3]:slice(1, 2, 4):equals(data:read("velocity", 3, 2, 4)))
      local picked = neap.stack { velocity[3][5], velocity[1][1], velocity[3][5] }
      assert.is_true(picked:equals(data:gather("velocity", { 3, 1, 3 }, neap.tensor({ 5, 1, 5 }, "int64"))))
    end
    local chunked = open { velocity = velocity:to "float64" }
    writer.write(path, layout(), fill)
    for _, data in ipairs { chunked, neap.dataset(path) } do
      check(data)
      assert.is_true(data:cache "velocity")
      check(data)
    end
  end)

  it("caches nothing past its budget", function()
    open { velocity = velocity, density = velocity:select(5, 1) }
    local code = 'd = neap.dataset "%s" print(d:cache "velocity", d:cache "density", d:read("density", 1):size())'
    local command = ("NEAP_CACHE_MB=0.003 %s -e %s"):format(support.program, support.quote(code:format(path)))
    assert.equal("true\tfalse\t120\n", (select(2, support.shell(command))))
  end)

  it("finds actions, time, parameters and nested arrays, and passes over the rest", function()
    local data = open({
      velocity = velocity,
      actions = neap.ones { 3, 5 },
      time = neap.tensor({ 1, 1.5, 2, 2.5, 3 }, "float64"),
      params = { seed = neap.tensor({ 2 ^ 52 + 1, 2, 3 }, "int64") },
      bodies = { ball = { position = neap.ones { 3, 5, 2 } } },
      mask = neap.ones { 4, 6 },
    }, { dx = 0.25 })
    assert.same({ "actions", "bodies/ball/position", "velocity" }, data.names)
    assert.same({ 1, 0.25, 0.5 }, { data.actions, data.dx, data.dt })
    assert.same({ 5, 1 }, data:read("actions", 1):shape())
    assert.equal(2 ^ 52 + 1, data:params().seed[1])
  end)

  it("names the place of a NaN, and only when it is read", function()
    local spoilt = velocity:reshape { -1 }:clone()
    spoilt[(1 * 5 + 3) * 48 + 7] = 0 / 0
    local data = open { velocity = spoilt:reshape(velocity:shape()) }
    local message = path .. ": 'velocity' holds NaN or infinity in sequence 2, frame 4"
    for _ = 1, 2 do
      assert.is_true(data:read("velocity", 2, 1, 3):is_finite())
      support.raises(message, data.read, data, "velocity", 2, 2)
      support.raises(message, data.gather, data, "velocity", { 1, 2 }, { 1, 4 })
      data:cache "velocity"
    end
  end)

  it("refuses files that are no datasets", function()
    support.raises("no array 'velocity' (did you mean 'Velocity'?)", open, { Velocity = velocity })
    support.raises("'velocity' has shape 5x4x6x2, but must be", open, { velocity = velocity[1] })
    support.raises("'velocity' has shape 3x5x2x6x4", open, { velocity = velocity:transpose(3, 5) })
    support.raises("'velocity' is empty", open, { velocity = neap.zeros { 0, 5, 4, 6, 2 } })
    support.raises("'actions' has shape 3x4x1", open, { velocity = velocity, actions = neap.ones { 3, 4, 1 } })
    support.raises("'density' has shape 3x5x6x4", open, { velocity = velocity, density = neap.ones { 3, 5, 6, 4 } })
    support.raises("'time' has shape 4", open, { velocity = velocity, time = neap.ones { 4 } })
    support.raises("'params/re' has shape 2", open, { velocity = velocity, params = { re = neap.ones { 2 } } })
    support.raises("dx must be a number above 0", open, { velocity = velocity }, { dx = 0 })
  end)

  it("refuses reads out of range", function()
    local data = open { velocity = velocity }
    support.raises("did you mean 'velocity'", data.read, data, "velocty", 1)
    support.raises("no sequence 0", data.read, data, "velocity", 0)
    support.raises("no frame 6", data.gather, data, "velocity", { 1 }, { 6 })
    support.raises("comes after the last", data.read, data, "velocity", 1, 3, 2)
    support.raises("do not pair", data.gather, data, "velocity", { 1, 2 }, { 1 })
    support.raises("with a colon", data.read, "velocity", 1)
    data:close()
    support.raises("is closed", data.read, data, "velocity", 1)
  end)

  it("shows only what an unfinished file holds", function()
    local data = open({ velocity = velocity }, { frames_done = 12 })
    assert.same({ 2, 5, false }, { data.sequences, data.frames, data.finished })
    local _, _, notice = support.neap(".", { "-e", ("neap.dataset %q"):format(path) })
    support.contains(notice, "is unfinished: reading the 2 sequences of 5 frames")
    data = open({ velocity = velocity }, { frames_done = 3 })
    assert.same({ 3, 4, 6, 2 }, data:read("velocity", 1):shape())
    support.raises("holds no frame yet", open, { velocity = velocity }, { frames_done = 0 })
  end)
end)

describe("the dataset writer", function()
  local function fail_after_one_sequence(output)
    output:write("velocity", 1, 1, velocity[1])
    output:advance(5)
    output:write("velocity", 2, 1, velocity[2] / 0)
  end

  it("leaves nothing after a failure, or if live the frames so far", function()
    local message = "'velocity' would hold NaN or infinity in sequence 2, frame 1"
    support.raises(message, writer.write, path, layout(), fail_after_one_sequence)
    assert.same({}, system.list(path:match "(.*)/"))
    support.raises(message, writer.write, path, layout { live = true }, fail_after_one_sequence)
    local data = dataset.open_quietly(path)
    assert.equal(1, data.sequences)
    assert.is_true(velocity[1]:equals(data:read("velocity", 1)))
  end)

  it("keeps a finished file until the new one is", function()
    writer.write(path, layout { locations = { velocity = "face" } }, fill)
    local before = support.read(path)
    support.raises("NaN", writer.write, path, layout { live = true }, fail_after_one_sequence)
    assert(before == support.read(path))
    assert.equal("face", neap.dataset(path).location)
    writer.write(path, layout { live = true }, fill)
    assert.is_nil(neap.dataset(path).location)
    assert.same({ "data.h5" }, system.list(path:match "(.*)/"))
  end)

  it("refuses a wrong frame, a second writer, and what the disk cannot hold", function()
    support.raises("a frame of 'velocity' is float32 of shape 4x6x2", writer.write, path, layout(), function(output)
      output:write("velocity", 1, 1, neap.ones { 6, 4, 2 })
    end)
    for _, live in ipairs { false, true } do
      writer.write(path .. tostring(live), layout { live = live }, function()
        support.raises("another process is writing it", writer.write, path .. tostring(live), layout(), fill)
      end)
    end
    support.raises("needs 960 PB, but the disk has", writer.write, path, layout { sequences = 1e15 }, fill)
    assert.is_nil((system.kind(path)))
  end)
end)
