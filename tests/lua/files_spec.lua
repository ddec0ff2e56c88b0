local json = require "neap.json"
local neap = require "neap"
local state = require "neap.state"
local support = require "support"
local system = require "neap.native.system"
local tree = require "neap.tree"

describe("neap.save and neap.load", function()
  local folder, path
  before_each(function()
    neap.seed(1)
    folder = support.folder()
    path = folder .. "/a.h5"
  end)

  it("keep names, nesting, lists, types and bits", function()
    local saved = {
      weight = neap.randn { 30, 50 },
      scalar = neap.tensor(2.5),
      empty = neap.zeros { 0, 3 },
      ["größe"] = neap.tensor({ 0.1, 1e300 }, "float64"),
      layers = { { ids = neap.tensor({ 2 ^ 53 - 1, -4 }, "int64") }, {}, neap.ones { 2 } },
    }
    neap.save(path, saved)
    local loaded = neap.load(path)
    assert.equal(3, #loaded.layers)
    assert.same({}, loaded.layers[2])
    local expected, found = tree.flatten(saved), tree.flatten(loaded)
    assert.same(tree.keys(expected), tree.keys(found))
    for name, value in pairs(expected) do
      assert(value:equals(found[name]), name)
    end
  end)

  it("keep attributes, and add the format's version", function()
    local attributes =
      { text = "<é>\n" .. ("x"):rep(100000), count = 3, rate = 0.1, yes = true, no = false, none = "" }
    neap.save(path, {}, attributes)
    assert.same(tree.merge(attributes, { format_version = 1 }), select(2, neap.load(path)))
  end)

  it("store a state, with its time and its fields in a frame's layout", function()
    local frame = neap.randn { 3, 4 }
    neap.save(path, state.new { time = 0.1, density = require("neap.field").from_frame(frame, { dx = 1 }) })
    local loaded = neap.load(path)
    assert.equal(0.1, loaded.time:item())
    assert.is_true(frame:equals(loaded.density))
  end)

  it("write the same bytes for the same contents", function()
    local saved = { a = neap.randn { 500 }, b = { neap.ones { 2 } } }
    neap.save(path, saved, { x = 1, y = "z" })
    neap.save(folder .. "/b.h5", saved, { x = 1, y = "z" })
    assert(support.read(path) == support.read(folder .. "/b.h5"))
  end)

  it("make a file's folder", function()
    for _, name in ipairs { "/new/a.h5", "/newer/still/a.npz" } do
      neap.save(folder .. name, { a = neap.ones { 2 } })
      assert.is_true(neap.load(folder .. name).a:equals(neap.ones { 2 }))
    end
    support.raises("cannot make the folder", neap.save, folder .. "/new/a.h5/b.h5", {})
  end)

  it("refuse what they would lose", function()
    support.raises("'net/rate' is 0.1, not a tensor", neap.save, path, { net = { rate = 0.1 } })
    support.raises("needs a table of named tensors", neap.save, path, neap.ones { 2 })
    support.raises("1.5 cannot name a tensor", neap.save, path, { [1.5] = neap.ones { 2 } })
    support.raises("the attribute 'list' must be", neap.save, path, {}, { list = { 1 } })
    support.raises("must end in .h5", neap.save, folder .. "/a.txt", {})
    local cycle = {}
    cycle.self = cycle
    support.raises("contains itself", neap.save, path, cycle)
    assert.same({}, system.list(folder))
  end)

  it("leave the old file when a save fails halfway", function()
    neap.save(path, { a = neap.ones { 2 } })
    local before = support.read(path)
    support.raises(path .. ": cannot create", neap.save, path, { a = { b = neap.ones {} }, ["a/b"] = neap.ones {} })
    assert(before == support.read(path))
    assert.same({ "a.h5" }, system.list(folder))
  end)

  it("report a disk that takes no more", function()
    local code = support.quote(("neap.save(%q, { a = neap.randn { 100000 } })"):format(path))
    local status, _, message = support.shell(("trap '' XFSZ; ulimit -f 20; %s -e %s"):format(support.program, code))
    assert.equal(1, status)
    assert.equal(("(command line):1: %s: cannot write 'a' (File too large)\n"):format(path), message)
    assert.same({}, system.list(folder))
  end)

  it("read a file as it is now, while an older handle on it is open", function()
    local old, new = neap.zeros { 1, 2, 16, 16, 2 }, neap.ones { 1, 3, 16, 16, 2 }
    neap.save(path, { velocity = old })
    neap.save(folder .. "/b.h5", { before = 7 * new, velocity = new })
    local earlier = neap.dataset(path)
    assert.is_true(earlier:read("velocity", 1):equals(old[1]))
    support.write(path, support.read(folder .. "/b.h5"))
    assert.is_true(neap.load(path).velocity:equals(new))
    earlier:close()
  end)

  it("take no lock, whatever the environment tells HDF5", function()
    neap.save(path, { a = neap.ones {} })
    local code = support.quote(("print(neap.load(%q).a:item())"):format(path))
    local line = ("HDF5_USE_FILE_LOCKING=TRUE flock %s %s -e %s"):format(path, support.program, code)
    assert.same({ 0, "1\n", "" }, { support.shell(line) })
  end)

  it("name a file that is missing, empty, foreign or truncated", function()
    support.raises(path .. ": no such file", neap.load, path)
    support.raises(path .. ": the file is empty", neap.load, support.write(path, ""))
    support.raises(path .. ": not an HDF5 file", neap.load, support.write(path, ("text"):rep(500)))
    neap.save(path, { a = neap.randn { 5000 } })
    support.raises(path .. ": the file is truncated", neap.load, support.write(path, support.read(path):sub(1, -100)))
  end)

  it("never return tensors that a changed byte has altered", function()
    local saved = { small = neap.randn { 8 }, large = neap.randn { 300 } }
    neap.save(path, saved)
    local bytes, refusals = support.read(path), 0
    for place = 1, #bytes, 29 do
      support.write(path, bytes:sub(1, place - 1) .. string.char((bytes:byte(place) + 1) % 256) .. bytes:sub(place + 1))
      local ok, loaded = pcall(neap.load, path)
      refusals = refusals + (ok and 0 or 1)
      assert(ok or loaded:find(path, 1, true), loaded)
      assert(not ok or saved.small:equals(loaded.small) and saved.large:equals(loaded.large), place)
    end
    assert.is_true(refusals > 308 * 4 / 29)
  end)

  it("survive damage that would crash the HDF5 library", function()
    neap.save(path, {}, { note = "text" })
    local bytes = support.read(path)
    -- A high byte of the length of the first string in the heap, which has no checksum.
    local place = bytes:find "GCOL" + 27
    support.raises(
      path .. ": the file is corrupt",
      neap.load,
      support.write(path, bytes:sub(1, place - 1) .. "\127" .. bytes:sub(place + 1))
    )
  end)

  it("refuse a later format", function()
    local file = require("neap.native.hdf5").open(path, "create")
    file:set_attribute("/", "format_version", 2)
    file:close()
    support.raises("format_version 2", neap.load, path)
  end)
end)

describe("JSON", function()
  it("sorts keys, and escapes text", function()
    local text = json.encode { b = { 1, 2.5, false }, a = 'q"\\\n\1', c = json.null, d = neap.tensor { 1, 2 } }
    assert.equal([[{"a": "q\"\\\n\u0001", "b": [1, 2.5, false], "c": null, "d": [1, 2]}]], text)
  end)

  it("reads numbers back exactly", function()
    neap.seed(2)
    local numbers = { 0.1, 1 / 3, 2 ^ 53, -2 ^ 53 + 1, 5e-324, 1.7976931348623157e308 }
    for i = #numbers + 1, 500 do
      numbers[i] = (math.random() - 0.5) * 10 ^ math.random(-300, 300)
    end
    assert.same({ numbers = numbers }, json.decode(json.pretty { numbers = numbers }))
  end)

  it("names what it cannot hold or read", function()
    support.raises("result.a.b is NaN", json.encode, { a = { b = 0 / 0 } }, "result")
    support.raises("must be a list or have only names", json.encode, { 1, a = 2 })
    support.raises("is a function", json.encode, { print })
    support.raises("x.json: not valid JSON at line 2", json.decode, '{"a": 1,\n"b": }', "x.json")
    support.raises("not valid JSON", json.decode, "{} trailing")
    support.raises("not valid JSON", json.decode, ("["):rep(100000))
  end)
end)
