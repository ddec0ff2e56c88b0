local Workspace = require "workspace"
local native = require "neap.native.render"
local neap = require "neap"
local support = require "support"

-- A field on the unit square or cube, from a function of a cell's centre.
local function sampled(cells, dim, fn)
  local function along(axis, ...)
    if axis == 0 then
      return fn(...)
    end
    local list = {}
    for i = 1, cells do
      list[i] = along(axis - 1, (i - 0.5) / cells, ...)
    end
    return list
  end
  return neap.tensor(along(dim))
end

local function draw(source, options)
  options.legend, options.size = false, options.size or 64
  return (neap.render(source, options))
end

local function ball(x0, y0, z0, radius)
  return sampled(24, 3, function(x, y, z)
    return math.min(math.max(0.5 - 24 * (math.sqrt((x - x0) ^ 2 + (y - y0) ^ 2 + (z - z0) ^ 2) - radius), 0), 1)
  end)
end

describe("neap.render, on a plane,", function()
  it("has y up, and takes the ends of its map at the ends of its range", function()
    local picture = draw(
      sampled(8, 2, function(_, y)
        return y
      end),
      { range = { 0.25, 0.75 }, colours = "sequential" }
    )
    support.close(picture[1][1] * 255, { 255, 251, 214 }, 0.01)
    support.close(picture[64][1] * 255, { 10, 12, 32 }, 0.01)
  end)

  it("finds twice a rotation's rate as its vorticity, and draws anticlockwise in red", function()
    local spin = sampled(8, 2, function(x, y)
      return { -3 * y, 3 * x }
    end)
    support.close(native.vorticity(spin, 1 / 8), neap.ones { 8, 8 } * 6, 1e-5)
    local tumble = sampled(4, 3, function(x, y, z)
      return { 2 * z - 2 * y, 2 * x - z, y - 2 * x }
    end)
    support.close(native.vorticity(tumble, 1 / 4), neap.ones { 4, 4, 4 } * 6, 1e-5)
    local red, blue = draw(spin, {})[32][32], draw(-spin, {})[32][32]
    assert.is_true(red[1] > 2 * red[3] and blue[3] > 2 * blue[1])
    local strain = sampled(8, 2, function(x, y)
      return { x, -y }
    end)
    support.close(native.centre(strain - neap.tensor { 1 / 16, -1 / 16 }), strain)
  end)

  it("sets its scale by the bulk of a field, not by a spike or by empty space", function()
    local values = sampled(100, 2, function(x, y)
      return y < 0.2 and 1 + x or 0
    end)
    values[50][50] = 30
    assert.near(1.9, native.typical(values, 0.9), 0.02)
  end)

  it("covers a solid's own area", function()
    local solid = sampled(32, 2, function(x, y)
      return math.min(math.max(0.5 - 32 * (math.sqrt((x - 0.5) ^ 2 + (y - 0.5) ^ 2) - 0.3), 0), 1)
    end)
    local picture = draw({ density = solid * 0, solid = solid }, { size = 400 })
    assert.near(math.pi * 0.09, picture:select(3, 2):greater(0.1):mean():item(), 0.004)
  end)

  it("draws the streamlines of a uniform flow along it", function()
    local flow = sampled(4, 2, function()
      return { 1, 0 }
    end)
    local function ink(options)
      return draw(flow, options):select(3, 1)
    end
    local lines = (ink { streamlines = true, size = 200 } - ink { size = 200 }):abs():greater(0.05)
    local rows = lines:mean(2)
    assert.is_true(rows:greater(0.8):sum():item() >= 12 and rows:greater(0.1):mean():item() < 0.25)
  end)

  it("slices a volume, and shows a window of it", function()
    local volume = ball(0.25, 0.75, 0.5, 0.15)
    for _, case in ipairs { { "z", 0.5, 16, 16 }, { "x", 0.25, 16, 32 }, { "y", 0.75, 32, 16 } } do
      local picture = draw(volume, { slice = case[1], at = case[2] })
      assert.is_true(picture[case[3]][case[4]][1] > 0.95 and picture[48][48][1] < 0.05)
    end
    assert.is_true(draw(volume, { slice = "z", window = { 5, 17, 7, 19 } }):min():item() > 0.9)
  end)
end)

describe("neap.render, in a volume,", function()
  local function radiance(pixel)
    return -math.log(1 - ((pixel + 0.055) / 1.055) ^ 2.4)
  end

  it("absorbs by Beer's law", function()
    local hot = neap.ones { 40, 8, 8 } * 1500
    local function seen(extinction)
      local volume = { density = hot / 1500, extinction = extinction, temperature = hot, ambient = 300, hottest = 1500 }
      volume.emission, volume.zoom, volume.sun_elevation = 0.02, 20, 45
      return radiance(native.volume(volume, 3, 3)[2][2][1])
    end
    assert.near((1 - math.exp(-2)) / 2, seen(0.05) / seen(0), 0.01)
  end)

  it("shades smoke and solids on the side away from the sun", function()
    local sphere = ball(0.5, 0.5, 0.5, 0.35)
    for _, source in ipairs { sphere, { density = sphere * 0, solid = sphere } } do
      for _, side in ipairs { -1, 1 } do
        local row = draw(source, { azimuth = 0, elevation = 0, sun = { 90 * side, 20 } })[32]:select(2, 1)
        assert.is_true(row[32 + 13 * side] > 1.3 * row[33 - 13 * side])
      end
    end
  end)

  it("makes hotter gas yellower, and cold gas dark", function()
    local sphere = ball(0.5, 0.5, 0.5, 0.3)
    local function colour(kelvin)
      local fire = { temperature = sphere * kelvin, flame = sphere }
      return draw(fire, { range = { 0, 1800 }, exposure = 0.05, elevation = 0 })[30][32]
    end
    local cold, warm, hot = colour(300), colour(1100), colour(1800)
    assert.is_true(cold[1] < 0.1 and warm[1] > 0.3 and hot[2] / hot[1] > warm[2] / warm[1] + 0.05 and hot[3] < hot[2])
  end)

  it("takes any box and any bearing, with the same bits on any threads", function()
    for _, shape in ipairs { { 1, 1, 1 }, { 5, 1, 9 }, { 13, 8, 4 } } do
      local values = neap.rand(shape)
      for _, elevation in ipairs { -90, 0, 90 } do
        local fields = { density = values, temperature = values * 1500, flame = values, solid = values * 0.6 }
        local options = { azimuth = 90, elevation = elevation, size = 24 }
        local alone = support.on_threads(1, draw, fields, options)
        assert.is_true(alone:is_finite() and alone:equals(support.on_threads(3, draw, fields, options)))
      end
    end
  end)
end)

describe("neap render", function()
  local SCENE = [[
    local neap = require "neap"
    return neap.scene { params = { frames = 4 }, render = { %s }, world = function()
      return neap.fluid { size = { 2, 1 }, cells = { 8, 4 }, dt = 0.1, density = function(x) return x end }
    end }]]

  it("writes an animation, a frame or numbered files, with the scene's options unless others are given", function()
    local space = Workspace.new { ["a.lua"] = SCENE:format "size = 40, legend = false" }
    space:run "neap a.lua --out r"
    assert.equal("r/again.png: 4 frames of 40x20\n", (space:run "neap render r r/again.png"))
    assert(space:read "r/again.png" == space:read "r/movie.png")
    assert.equal("one.png: 1 frame of 60x30\n", (space:run "neap render r/frames.h5 one.png --frames -1 --size 60"))
    space:run "neap render r 'new/a.###.png' --frames 2..4 --every 2 --size 60 && neap render r new/%d.png --frames 3"
    assert.same({ "3.png", "a.002.png", "a.004.png" }, space:list "new")
    assert(space:read "one.png" == space:read "new/a.004.png")
  end)

  it("names what is wrong, and leaves no file", function()
    local space = Workspace.new { ["a.lua"] = SCENE:format "", ["b.lua"] = SCENE:format "field = 'densty'" }
    space:fails("neap b.lua --out r", 1, "there is no field 'densty' (did you mean 'density'?)")
    space:run "neap a.lua --out r"
    space:fails("neap render r a.gif", 2, "OUT must end in .png")
    space:fails("neap render r a.png --range 2,1", 2, "--range must rise")
    space:fails("neap render r a.png --size 1e6", 2, "--size must be at most 8192")
    space:fails("neap render r a.png --frames 2..9", 1, "there is no frame 9 (they count from 1 to 4)")
    space:fails("neap render r a.png --sequence 2", 1, "there is no sequence 2")
    space:fails("neap render r a.png --slice z", 1, "'slice' is for 3D")
    space:fails("neap render r a.png --window 5,0,6,1", 1, "holds no part of the field, which is 2 by 1")
    space:fails("neap render . a.png", 1, ".: the folder holds no run")
    assert.same({ "a.lua", "b.lua", "r" }, space:list ".")
    support.raises("holds NaN or infinity", neap.render, neap.zeros { 4, 4 } / 0)
    support.raises("needs a state, a field", neap.render, 3)
    support.raises("unknown option 'colors' (did you mean 'colours'?)", neap.render, {}, { colors = "fire" })
  end)
end)
