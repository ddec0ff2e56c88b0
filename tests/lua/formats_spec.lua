-- Round trips, `neap convert`, `neap info`, and damaged files. tests/outside has the formats' own libraries.
local Workspace = require "workspace"
local bytes = require "neap.data.bytes"
local neap = require "neap"
local support = require "support"

local TINY = "filters=4 code=4 hidden=16 window=4 autoencoder_steps=12 integrator_steps=12 --threads 1"

local space, velocity, density

local function prepare()
  neap.seed(1)
  space, velocity, density = Workspace.new(), neap.randn { 3, 4, 6, 8, 2 }, neap.rand { 3, 4, 6, 8 }
  local arrays = { velocity = velocity, density = density, actions = neap.randn { 3, 4, 2 } }
  arrays.time, arrays.params = neap.tensor({ 0, 0.5, 1, 1.5 }, "float64"), { re = neap.tensor { 1, 2, 3 } }
  neap.save(space:path "a.h5", arrays, { dx = 0.25 })
end

describe("neap.save and neap.load", function()
  before_each(prepare)

  for _, name in ipairs { "b.npz", "b.safetensors" } do
    it("keep names, types, layers and attributes in " .. name, function()
      local nn = neap.nn
      local net = nn.sequential { nn.conv2d(2, 3), nn.batch_norm(3), nn.residual { nn.tanh(), nn.linear(3, 3) } }
      local saved = { net = net, ["a.b"] = { neap.tensor(2 ^ 52 + 1, "int64"), neap.zeros { 0, 2 } } }
      for _, length in ipairs { 5, 70000 } do
        local attributes = { note = ('"\n'):rep(length), number = "1", on = false, rate = 0.1, format_version = 1 }
        neap.save(space:path(name), saved, attributes)
        local found, found_attributes = neap.load(space:path(name))
        support.same_tensors(saved, found)
        assert.same(attributes, found_attributes)
      end
    end)
  end

  it("refuse what a format cannot hold", function()
    local one = neap.ones { 1 }
    support.raises("a .npy holds one array, not 2", neap.save, space:path "b.npy", { one, one })
    support.raises("'a.b' is taken", neap.save, space:path "b.safetensors", { a = { b = one }, ["a.b"] = one })
    support.raises("two tensors are named 'a/b'", neap.save, space:path "b.npz", { a = { b = one }, ["a/b"] = one })
    local net = neap.nn.sequential { neap.nn.residual { neap.nn.tanh(), print } }
    support.raises("net[1][2] is a Lua function", neap.pytorch.export, net, space:path "net.py")
    assert.same({ "a.h5" }, space:list ".")
  end)
end)

describe("neap convert", function()
  before_each(prepare)

  it("brings a dataset back from each format", function()
    for _, name in ipairs { "b.npz", "b.safetensors", "well", "b.hdf5 --to well" } do
      space:run(("neap convert a.h5 %s --location cell && neap convert %s back.h5"):format(name, name:match "%S+"))
      local data, original = neap.dataset(space:path "back.h5"), neap.load(space:path "a.h5")
      assert.same({ 0.25, 0.5, "cell" }, { data.dx, data.dt, data.location, data.units })
      for _, array in ipairs { "velocity", "density", "actions" } do
        assert(original[array][3]:equals(data:read(array, 3)), name .. ": " .. array)
      end
      assert.same({ 1, 2, 3 }, data:params().re:totable())
    end
    space:run "neap convert a.h5 b.vtkhdf --sequences 2 --frames 2..3 && neap convert b.vtkhdf back.h5 --compress"
    local data = neap.dataset(space:path "back.h5")
    assert.is_true(velocity[2]:slice(1, 2, 3):equals(data:read("velocity", 1)))
    assert.same({ 0.5, 1 }, data:time():totable())
  end)

  it("copies arrays that make no dataset", function()
    local saved = { weights = { neap.randn { 2, 3 }, neap.randn { 3, 2 } } }
    neap.save(space:path "b.npz", saved)
    assert.equal("c.h5: 2 arrays\n", (space:run "neap convert b.npz c.h5"))
    support.same_tensors(saved, neap.load(space:path "c.h5"))
    space:fails("neap convert b.npz c.vtkhdf", 1, "b.npz: not a dataset")
    neap.save(space:path "b.npz", { velocity = velocity[1], mask = neap.ones { 6, 8 } })
    support.contains(select(2, space:run "neap convert b.npz c.h5"), "--arrays copies them: mask [6, 8]")
  end)

  it("joins numbered files, and folders of them", function()
    for sequence, name in ipairs { "sim_9", "sim_10" } do
      space:run("mkdir -p set/" .. name)
      for frame = 1, 4 do
        neap.save(space:path(("set/%s/vel_%d.npy"):format(name, frame + 7)), velocity[sequence][frame])
        neap.save(space:path(("set/%s/heat_%d.npz"):format(name, frame + 7)), { arr_0 = density[sequence][frame] })
      end
    end
    local expected = { velocity = velocity:slice(1, 1, 2), heat = density:slice(1, 1, 2) }
    support.same_tensors(expected, neap.load(space:path "set"))
    neap.save(space:path "set/sim_9/vel_9.npy", neap.ones { 8, 6, 2 })
    space:fails("neap convert set b.h5", 1, "vel_9.npy: a frame of 'velocity' has shape 8x6x2")
    space:fails("rm set/sim_9/vel_9.npy && neap convert set b.h5", 1, "vel_####.npy: the file of frame 9 is missing")
  end)

  it("gathers a vector, parameters and actions from arrays that are named and ordered otherwise", function()
    local function turned(values)
      return values:transpose(3, 4):clone()
    end
    local fields = { u = turned(velocity:select(5, 1)), v = turned(velocity:select(5, 2)), dye = turned(density) }
    local push, nu = neap.randn { 3, 4 }, neap.tensor { 1, 2, 4 }
    neap.save(space:path "b.h5", { fields = fields, meta = { nu = nu, x = neap.ones { 8 } }, push = push })
    local line = "neap convert b.h5 c.h5 --axes s,t,x,y --array "
    space:run(line .. "fields/u,/fields/v --params meta/nu --actions push")
    local found = neap.load(space:path "c.h5")
    assert.is_true(found.velocity:equals(velocity) and found.dye:equals(density))
    assert.same({ nu:totable(), push:unsqueeze(3):totable() }, { found.params.nu:totable(), found.actions:totable() })
    for words, message in pairs {
      ["fields/u,fields/vv"] = "has no array 'fields/vv' (did you mean 'fields/v'?)",
      ["fields/u,fields/u"] = "'fields/u' is named twice",
      ["fields/u,push"] = "'push' has shape 3x4, but 'fields/u' has 3x4x8x6",
      ["fields/u,fields/v,fields/dye"] = "has 2 components, but 3 are named",
      ["fields/u --params meta/x"] = "'meta/x' must have an entry for each of the 3 sequences",
      ["fields/u --actions meta/nu"] = "'meta/nu' must have an entry for each of the 3 sequences and 4 frames",
    } do
      space:fails(line .. words, 1, message)
    end
    space:fails("neap world_model data=b.h5", 1, "neap convert makes one")
  end)

  it("names a wrong call, and leaves no file after a failure", function()
    for words, message in pairs {
      ["b.txt"] = "OUT must end in",
      ["./a.h5"] = "would overwrite the input",
      ["b --to wel"] = "did you mean 'well'",
      ["b.npz --float16"] = "--float16 is of no use",
      ["b.h5 --frames 3..2"] = "--frames cannot be '3..2'",
      ["b.h5 --axes t,x,x"] = "must name each axis once",
      ["b --boundary wall,"] = "--boundary cannot be",
      ["b.h5 --arrays --dx 1"] = "does not go with --dx",
    } do
      space:fails("neap convert a.h5 " .. words, 2, message)
    end
    space:fails("neap convert a.h5 well && neap convert well well/data/train/well.hdf5", 2, "would overwrite the input")
    space:fails(
      "neap convert well/data/train well; status=$?; rm -r well; exit $status",
      2,
      "would overwrite the input"
    )
    space:fails("neap convert a.h5 b.h5 --frames 2..5", 1, "a.h5: has frames 1 to 4, not 5")
    space:fails("neap convert a.h5 b.h5 --axes t,y,x", 1, "'velocity' has shape 3x4x6x8x2, which does not fit")
    space:fails("PATH=${PATH%%:*} neap render a.h5 b.mp4", 1, "b.mp4: MP4 needs ffmpeg")
    space:write("ffmpeg", "#!/bin/sh\necho no encoder >&2\nexit 1\n")
    space:fails("chmod +x ffmpeg && PATH=.:$PATH neap render a.h5 b.mp4", 1, "b.mp4: ffmpeg failed (no encoder)")
    velocity[3][2][1][1][1] = 0 / 0
    neap.save(space:path "nan.npy", velocity)
    for _, name in ipairs { "b.h5", "b.vtkhdf --sequences 3", "well --split 1,1,1" } do
      space:fails(
        "neap convert nan.npy " .. name,
        1,
        "nan.npy: 'velocity' holds NaN or infinity in sequence 3, frame 2"
      )
    end
    assert.equal("./a.h5\n./ffmpeg\n./nan.npy\n", (space:run "find . -type f | sort"))
  end)
end)

describe("data in another format", function()
  before_each(prepare)

  it("trains, predicts and draws as in Neap's own", function()
    space:run "neap convert a.h5 own.h5 --location cell && neap convert own.h5 b.npz && neap convert own.h5 well"
    for i, name in ipairs { "own.h5", "b.npz", "well" } do
      space:run(("neap world_model data=%s %s --out run%d"):format(name, TINY, i))
      space:run(("neap predict run1/model.h5 %s --out run%d/predicted.h5"):format(name, i))
      space:run(("neap render %s run%d/drawn.png --size 32"):format(name, i))
      support.same_tensors(neap.load(space:path "run1/model.h5"), neap.load(space:path(("run%d/model.h5"):format(i))))
      local predicted = neap.load(space:path(("run%d/predicted.h5"):format(i))).velocity
      assert.is_true(predicted:equals(neap.load(space:path "run1/predicted.h5").velocity))
      space:same("run1", "run" .. i, { "drawn.png" })
    end
  end)
end)

describe("neap info", function()
  before_each(prepare)

  it("names axes, says what it assumed, and flags bad frames", function()
    velocity[1][1], velocity[1][2] = neap.tensor({ 1, 0 }):expand { 6, 8, 2 }, 0
    velocity[2][3][4][5][1], velocity[3][4] = 0 / 0, velocity[3][3]:clone()
    neap.save(space:path "b.npy", velocity)
    local output = space:run "neap info b.npy"
    for _, part in ipairs {
      "8x6 (x, y)",
      "as [sequence, frame, y, x, component]",
      "'data' is the velocity",
      "location not stated",
      "'velocity' holds NaN or infinity in 1 frame: sequence 2, frame 3\n",
      "'velocity' is constant in space in 2 frames: sequence 1, frames 1..2\n",
      "'velocity' is the same as in the frame before in 1 frame: sequence 3, frame 4\n",
    } do
      support.contains(output, part)
    end
    output = space:run "neap info a.h5 --location face"
    assert.truthy(output:find "on low faces.*SI.*0%.25 m.*0%.5 s" and not output:find "warnings")
  end)

  it("warns of a flow that was stored x first, and of no other", function()
    local stream = neap.randn { 1, 9, 11 }
    local u = (stream:slice(2, 2, 9) - stream:slice(2, 1, 8)):slice(3, 1, 10)
    local v = (stream:slice(3, 1, 10) - stream:slice(3, 2, 11)):slice(2, 1, 8)
    neap.save(space:path "b.npz", { u = u:transpose(2, 3):clone(), v = v:transpose(2, 3):clone() })
    support.contains(space:run "neap info b.npz --array u,v --axes t,y,x", "with its axes in the other order")
    assert.falsy(space:run("neap info b.npz --array u,v --axes t,x,y && neap info a.h5"):find "warnings")
  end)

  it("gives a mesh's bounds", function()
    space:write("b.obj", "v -10 0 0\nv 40 0 0\nv 0 20 0\nv 0 0 30\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
    assert.truthy(space:run("neap info b.obj"):find "x +%-10 +40 +50\n +y +0 +20 +20\n +z +0 +30 +30\n")
  end)
end)

describe("a damaged file", function()
  before_each(prepare)

  local function uni(x, y, z)
    local header = "MNT3" .. bytes.pack("444444", x, y, z, 1, 1, 4) .. ("\0"):rep(264)
    space:write("b", header .. ("\0\0\128\63"):rep(12))
    return (space:run "gzip < b")
  end

  local function samples()
    local files = { uni = uni(4, 3, 1) }
    for _, extension in ipairs { "npy", "npz", "safetensors" } do
      neap.save(space:path("b." .. extension), { x = neap.ones { 3, 4 } })
      files[extension] = space:read("b." .. extension)
    end
    return files
  end

  it("is named, wherever it was cut", function()
    for extension, whole in pairs(samples()) do
      local path = space:path("cut." .. extension)
      assert.equal(12, select(2, next((neap.load(support.write(path, whole))))):sum():item())
      for length = 0, #whole - 1 do
        support.raises(path .. ": the file is truncated", neap.load, support.write(path, whole:sub(1, length)))
      end
    end
  end)

  it("is named or read, whichever byte is wrong", function()
    for extension, whole in pairs(samples()) do
      for place = 1, #whole do
        for _, byte in ipairs { "\255", "\0", "9" } do
          local path =
            support.write(space:path("odd." .. extension), whole:sub(1, place - 1) .. byte .. whole:sub(place + 1))
          local ok, found = pcall(neap.load, path)
          assert(ok or found:find(path .. ": ", 1, true) and not found:find "%[neap%]", found)
          -- These two have checksums.
          if ok and (extension == "npz" or extension == "uni") and (found.x or found.data) then
            assert.equal(12, (found.x or found.data):sum():item())
          end
        end
      end
    end
  end)

  -- HDF5 would take a file that is still open for any later one at its place.
  it("is closed at once", function()
    space:run "neap convert a.h5 b.hdf5 --to well"
    local whole, list = space:read "b.hdf5", require("neap.native.system").list
    collectgarbage()
    collectgarbage "stop"
    local before = #list "/proc/self/fd"
    for _, name in ipairs { "dataset_name", "spatial_dims" } do
      local place = whole:find(name) + 16
      local path = support.write(space:path "odd.hdf5", whole:sub(1, place - 1) .. "\255" .. whole:sub(place + 1))
      support.raises(path .. ": ", neap.dataset, path)
    end
    local after = #list "/proc/self/fd"
    collectgarbage "restart"
    assert.equal(before, after)
  end)

  it("cannot claim a terabyte", function()
    local header = '{"x":{"dtype":"F32","shape":[250000000000],"data_offsets":[0,1000000000000]}}'
    for name, contents in pairs {
      ["b.uni"] = uni(10000, 5000, 5000),
      ["b.safetensors"] = bytes.pack("8", #header) .. header,
      ["c.safetensors"] = bytes.pack("8", 1e12) .. header,
    } do
      space:write(name, contents)
      space:fails("neap info " .. name, 1, name .. ": the file is truncated")
    end
  end)
end)
