-- Sparse volumes and VDB files, from Lua.
local Workspace = require "workspace"
local caches = require "caches"
local neap = require "neap"
local support = require "support"

local LOW, HIGH = { 0, 0, 0 }, { 31, 31, 31 }

local function uniform(vector)
  return neap.volume(neap.ones { 48, 48, 48, 1 } * neap.tensor(vector), { voxel = caches.VOXEL, min = { -8, -8, -8 } })
end

describe("a volume", function()
  it("keeps a tensor's axes, and only its voxels that are not zero", function()
    local values = neap.zeros { 2, 3, 20 }
    values[2][3][19] = 7
    local volume = neap.volume(values, { min = { -10, 0, 5 }, voxel = 2, origin = { 1, 0, 0 } })
    assert.same({ 8, 2, 6 }, volume:summary().min)
    assert.same({ 1, 1 }, { volume:summary().voxels, volume:summary().leaves })
    support.close(volume:tensor({ -10, 0, 5 }, { 9, 2, 6 }), values, 0)
    assert.same({ { 17, 4, 12 } }, volume:points():totable())
  end)

  it("is advected by whole voxels exactly, and its voxels go along", function()
    local puff = caches.volume(caches.puff { 9, 9, 20 })
    local moved = puff:advect(uniform { 1, 0.5, -0.75 }, 3)
    support.close(moved:tensor(LOW, HIGH), caches.puff { 21, 15, 11 }, 1e-5)
    assert.same({ 17, 11, 7 }, puff:displaced(uniform { 3, 1.5, -2.25 }):summary().min)
  end)

  it("carries a velocity along itself, and leaves no hole where it spreads", function()
    local x, y, z = caches.axes(9)
    local zero = x * 0 + y * 0 + z * 0
    local spreading = neap.stack({ x - 4 + zero, y - 4 + zero, z - 4 + zero }, 4)
    local carried = neap.volume(spreading, { min = { -4, -4, -4 }, all_active = true }):self_advect(0.3, { order = 1 })
    -- Points keep their velocity, so u = x becomes u = x / (1 + t).
    support.close(carried:tensor({ -4, -4, -4 }, { 4, 4, 4 }), spreading / 1.3, 1e-3)
    assert.equal(11 ^ 3, carried:summary().voxels)
  end)

  it("centres a staggered velocity", function()
    local x, y, z = caches.axes(8)
    local zero = x * 0 + y * 0 + z * 0
    local faces = neap.volume(neap.stack({ x + 1 + zero, 2 * y + zero, x + zero }, 4))
    support.close(faces:center():tensor({ 3, 4, 5 }, { 3, 4, 5 }), { { { { 4.5, 9, 3 } } } }, 1e-5)
  end)

  it("is blurred by the mean, sharpened by the unsharp mask, and keeps its edges under the median", function()
    local puff = caches.volume(caches.puff({ 16, 16, 16 }, 8))
    local function error_of(volume)
      return caches.error(volume:tensor(LOW, HIGH), puff:tensor(LOW, HIGH))
    end
    assert.is_true(error_of(puff:mean():unsharp()) < 0.3 * error_of(puff:mean()))
    local step = neap.ones { 8, 8, 8 } + (caches.axes(8) - 3):relu():minimum(1)
    support.close(neap.volume(step):median():tensor({ 1, 1, 1 }, { 6, 6, 6 })[1][1], { 1, 1, 1, 2, 2, 2 }, 0)
  end)

  it("finds points through an index", function()
    local positions = neap.tensor { { 0, 0, 0 }, { 5, 5, 5 }, { 0.2, 0.1, 0 }, { -0.3, 0, 0 } }
    local index = neap.point_index(positions, uniform { 1, 1, 1 })
    assert.same({ 1, 3 }, index:near({ 0.1, 0, 0 }, 1))
    support.close(index:resample(neap.tensor { 2, 9, 2, 2 }):tensor({ 20, 20, 20 }, { 20, 20, 20 }), { { { 9 } } })
  end)

  it("refuses what makes no sense", function()
    local puff = caches.volume(caches.puff { 9, 9, 20 })
    support.raises("must be [z, y, x]", neap.volume, neap.zeros { 4, 4 })
    support.raises("NaN or infinite", neap.volume, neap.ones { 1, 1, 1 } / 0)
    support.raises("has 1 channel, but must have 3", puff.advect, puff, puff, 1)
    support.raises("did you mean 'order'", puff.advect, puff, uniform { 1, 0, 0 }, 1, { odrer = 2 })
    support.raises("placed differently", puff.add, puff, neap.volume(neap.ones { 1, 1, 1 }))
    support.raises("no gradient", neap.grad, neap.volume, neap.ones { 1, 1, 1 })
  end)
end)

describe("VDB files", function()
  local workspace = Workspace.new()

  it("keep values, names, classes, half precision and metadata", function()
    local puff, path = caches.puff { 9, 9, 20 }, workspace:path "a.vdb"
    neap.vdb.write(path, {
      { name = "density", volume = caches.volume(puff), class = "fog volume" },
      { name = "heat", volume = caches.volume(puff), float16 = true },
      { name = "vel", volume = uniform { 1, 2, 3 }, class = "staggered" },
    }, { shot = "sq 10" })
    local grids, metadata = neap.vdb.read(path)
    assert.same(
      { "sq 10", true, "staggered", "vec3s" },
      { metadata.shot, grids.heat.float16, grids[3].class, grids[3].type }
    )
    support.close(caches.dense(path), puff, 0)
    support.close(caches.dense(path, "heat"), puff, 5e-4)
    support.close(caches.dense(path, "vel")[32][1][7], { 1, 2, 3 }, 0)
    support.contains(workspace:run "neap info a.vdb", "heat     float (float16)")
    support.contains(workspace:run "neap render a.vdb a.png --size 32", "1 frame")
  end)

  it("take back the grids that were read, and refuse a misspelt key", function()
    local grids, path = neap.vdb.read(workspace:path "a.vdb"), workspace:path "again.vdb"
    neap.vdb.write(path, grids)
    assert.is_true(neap.vdb.read(path).heat.float16)
    local misspelt = { { name = "heat", volume = grids.heat.volume, flaot16 = true } }
    support.raises("grid 1: unknown option 'flaot16'", neap.vdb.write, path, misspelt)
  end)

  it("that are cut short or damaged are named, and never crash the reader", function()
    local whole, refused = workspace:read "a.vdb", 0
    for length = 5, #whole - 1, math.floor(#whole / 7) do
      workspace:write("b.vdb", whole:sub(1, length))
      support.raises("b.vdb: the file is truncated", neap.vdb.read, workspace:path "b.vdb")
    end
    for at = 60, #whole, math.floor(#whole / 12) do
      workspace:write("b.vdb", whole:sub(1, at) .. ("\255\127"):rep(40) .. whole:sub(at + 81))
      local ok, problem = pcall(neap.vdb.read, workspace:path "b.vdb")
      refused = refused + (ok and 0 or 1)
      assert(ok or problem:find "b%.vdb: ", problem)
    end
    assert.is_true(refused > 3)
    assert.equal(3, #neap.vdb.read(workspace:path "a.vdb"))
  end)

  it("say what is missing when the shim is", function()
    local line = ("mkdir alone && cp %s alone && alone/neap info a.vdb"):format(support.quote(support.program))
    workspace:fails(line, 1, "libneap_vdb.so, which is missing; scripts/setup builds it")
  end)

  local folder = support.shared "files/vdb"
  local with_shared = folder and it or pending

  with_shared("that other programs wrote are read", function()
    local counts = {
      ["houdini15_fog_v223"] = { 465 },
      ["houdini20_duplicate_names"] = { 491, 2222, 803 },
      ["houdini_affine_tiles"] = { 156161 },
      ["houdini_vec3_color"] = { 9047 },
      ["houdini_points"] = { false },
      ["usd/densityAndHeat"] = { 6124, 5224 },
      ["usd/smoke_000001"] = { 0, 0, 0, false },
    }
    for name, expected in pairs(counts) do
      local found = {}
      for i, grid in ipairs((neap.vdb.read(("%s/%s.vdb"):format(folder, name)))) do
        found[i] = grid.volume and grid.volume:summary().voxels or false
      end
      assert.same(expected, found)
    end
  end)
end)
