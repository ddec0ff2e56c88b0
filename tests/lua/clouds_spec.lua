local gpu = require "neap.native.gpu"
local json = require "neap.json"
local neap = require "neap"
local support = require "support"

local UNMIXED = { entrainment = 0, detrainment = 0, renew = false }

local function clouds(given, more)
  return neap.clouds(require("neap.tree").merge(given, more))
end

local function start(given, more)
  neap.seed(1)
  return clouds(given, more):initial()
end

local function from(world, places)
  return world:initial { particles = { position = places } }
end

local function picture(state, given)
  return (neap.render(state, require("neap.tree").merge({ size = 96, legend = false }, given)))
end

local function difference(a, b)
  return (a - b):abs():mean():item()
end

local function cooling_by(lapse, ground)
  return function(y)
    return math.max(ground - lapse * y / 1000, -90)
  end
end

describe("a parcel", function()
  it("condenses where MetPy's does, and then cools along the moist adiabat", function()
    local world = clouds(UNMIXED, { temperature = 30, dew_point = 20, pressure = 1e5, heat = 0, dt = 1, drag = 0 })
    local state = from(world, { { 0, 0, 0 } }):with { particles = { velocity = { { 0, 5, 0 } } } }
    repeat
      state = world:step(state)
    until state.cloud_base or state.time > 1000
    local at_base = state.particles
    assert.near(17.676, at_base.temperature[1], 0.06)
    local later = support.run(world, 40, state).particles
    -- The closed formula for the saturated lapse rate gives 4.20 K/km at 17.3 °C and 855 hPa.
    local rise = later.position[1][2] - at_base.position[1][2]
    assert.near(4.2, 1000 * (at_base.temperature[1] - later.temperature[1]) / rise, 0.15)
    assert.is_true(later.condensed[1] > 0.02)
  end)

  it("swings at the Brunt-Väisälä frequency in stable air", function()
    local air = { temperature = cooling_by(0, 15), humidity = 0, heat = 0.2, drag = 0, dt = 1 }
    local world = clouds(UNMIXED, air)
    local state = world:step(from(world, { { 0, 1000, 0 } }))
    while state.particles.velocity[1][2] > 0 do
      state = world:step(state)
    end
    assert.near(math.pi / math.sqrt(9.81 ^ 2 / (1005 * 288.15)), state.time, 2)
  end)

  it("rises at the speed at which drag balances buoyancy, and goes with the wind", function()
    local air = { temperature = cooling_by(9.761, 27), humidity = 0, radius = 20, heat = 1, wind = { 4, 0, -2 } }
    local world = clouds(UNMIXED, air)
    local velocity = support.run(world, 20, from(world, { { 0, 0, 0 } })).particles.velocity[1]
    support.close(velocity, { 4, math.sqrt(8 / 3 * 20 * 9.81 / 299 / 0.5), -2 }, 0.02)
  end)

  it("grows by 'entrainment' for each metre that it rises, and dilutes as it grows", function()
    local air = { temperature = cooling_by(9.761, 27), humidity = 0, radius = 100, heat = 20, detrainment = 0 }
    local world = clouds(air, { entrainment = 0.25 })
    local first = from(world, { { 0, 0, 0 } })
    local last = support.run(world, 10, first).particles
    local height = last.position[1][2]
    -- Eddies add a tenth, and so does the thinning of the air.
    assert.near(0.25 * 1.15, (last.radius[1] - 100) / height, 0.025)
    assert.near(20 * first.particles.mass[1] / last.mass[1], last.temperature[1] - air.temperature(height), 0.01)
  end)

  it("pushes another away, and their momentum is kept", function()
    local world = clouds(UNMIXED, { radius = 200, drag = 0, heat = 0 })
    local first = from(world, { { -50, 500, 0 }, { 50, 500, 0 } })
    first = first:with { particles = { mass = first.particles.mass * neap.tensor { 1, 2 } } }
    local velocity = support.run(world, 10, first).particles.velocity
    assert.is_true(velocity[1][1] < -0.2)
    assert.near(-2, velocity[1][1] / velocity[2][1], 1e-4)
    assert.equal(0, world:with({ sound_speed = 0 }):step(first).particles.velocity[1][1])
  end)

  it("keeps its water, apart from mixing", function()
    for _, mixing in ipairs { UNMIXED, { renew = false } } do
      local world = clouds(mixing, { parcels = 12, dt = 100 })
      local first = world:initial()
      local before, after = first.particles, support.run(world, 20, first).particles
      assert.is_true(after.condensed:max():item() > 0.005)
      support.close((after.mass * after.water - after.mixed) / (before.mass * before.water), neap.ones { 12 }, 1e-5)
      assert.equal(mixing == UNMIXED, support.largest(after.mixed) == 0)
    end
  end)
end)

describe("neap.clouds", function()
  it("finds Bolton's condensation level, under air that cools by 9.8 K/km", function()
    local validation = require "neap.validation"
    for _, row in ipairs(validation.cases.cloud_base.run(true)) do
      local passed, wanted = validation.judge(row)
      assert(passed, ("%s: %g, not %s"):format(row[1], row[2], wanted))
    end
  end)

  it("has its base on the ground in saturated air", function()
    assert.near(0, start({ temperature = 20, dew_point = 20, parcels = 4, spin_up = 600 }).cloud_base, 1)
  end)

  it("makes no cloud in dry air or in stable air, in either form", function()
    local dry, stable = { temperature = 30, dew_point = -20 }, { temperature = cooling_by(3, 30), dew_point = 20 }
    for _, air in ipairs { dry, stable } do
      local parcels, layer = start(air, { spin_up = 3600, parcels = 30 }), start(air, { spin_up = 3600, form = "map" })
      assert.is_nil(parcels.cloud_base or layer.cloud_base)
      assert.is_true(parcels.particles.position:select(2, 2):max():item() > 50)
      assert.equal(0, clouds(air):volumes(parcels):summary().voxels + clouds(air):volumes(layer):summary().voxels)
    end
  end)

  it("gives the same parcels with half the step", function()
    local world = clouds { parcels = 20, dt = 20 }
    local first = world:initial()
    local whole, halved = support.run(world, 30, first), support.run(world:with { dt = 10 }, 60, first)
    support.close(whole.particles.position, halved.particles.position, 1)
  end)

  it("stays finite at the ends of its options' ranges", function()
    local ends =
      { depth = { 0, 12000 }, radius = { 10, 2000 }, heat = { 0, 20 }, drag = { 0, 10 }, humidity = { 0, 1 } }
    ends.entrainment, ends.detrainment, ends.sound_speed, ends.temperature = { 0, 1 }, { 0, 1 }, { 0, 10 }, { -120, 60 }
    ends.pressure, ends.renew, ends.form, ends.size = { 3e4, 12e4 }, { true, false }, { "parcels", "map" }, { 4e3, 1e5 }
    neap.seed(3)
    for _ = 1, 40 do
      local given = { parcels = 8, spin_up = 600, wind = { 150 * math.random(), 0, 0 } }
      for _, name in ipairs(require("neap.tree").keys(ends)) do
        given[name] = ends[name][math.random(3)]
      end
      local ok, problem = pcall(function()
        assert(picture(neap.clouds(given):initial(), { size = 16 }):is_finite())
      end)
      assert(ok, ("%s: %s"):format(json.encode(given, "the options"), problem))
    end
  end)

  it("refuses what cannot be", function()
    for message, given in pairs {
      ["'dew_point' cannot be above 'temperature'"] = { temperature = 10, dew_point = 12 },
      ["'temperature' must be from -120 to 60 °C, but is 300"] = { temperature = 300 },
      ["'humidity' must be from 0 to 1"] = { humidity = 60 },
      ["'temperature' at 0 m must be"] = { temperature = function() end },
      ["not both"] = { humidity = 0.5, dew_point = 3 },
      ["'wind' must be level"] = { wind = { 3, 2, 0 } },
      ["'parcels' must be from 1 to 128"] = { parcels = 1e6 },
      ["did you mean 'entrainment'"] = { entrainement = 0.1 },
      ["source 1: 'center' must be on the ground"] = { sources = { { center = { 0, 5, 0 } } } },
    } do
      support.raises(message, neap.clouds, given)
    end
    local world = neap.clouds()
    local state = world:initial()
    support.raises("must be a state of neap.clouds", world.step, world, {})
    support.raises("over the ground", from, world, { { 0, -1, 0 } })
    support.raises("impossible mass", world.step, world, state:with { particles = { mass = state.particles.mass * 0 } })
    support.raises("the most is", world.volumes, world, start { spin_up = 1500, parcels = 8 }, 0.1)
    support.raises("clouds take no 'slice'", picture, state, { slice = "x" })
    support.raises("clouds have no gradient", neap.grad, function(mass)
      return world:step(state:with { particles = { mass = mass } }).particles.mass:sum()
    end, state.particles.mass:clone())
  end)
end)

describe("a sounding", function()
  local folder = support.folder()
  local PLAIN = "height,temperature,dew_point,u,v\n0,30,20,5,0\n1250,17.8,17.5,5,0\n3000,6,2,0,10\n3500,8,-9,0,10\n"

  local function levels(text)
    local world = neap.clouds { sounding = support.write(folder .. "/air.csv", text), pressure = 1e5 }
    return world.convection.atmosphere:to "float32" / neap.tensor { 1, 1e3, 1e-3, 1, 1 } ---@diagnostic disable-line
  end

  it("gives the air by height, and so the cloud base", function()
    support.close(levels(PLAIN)[151]:take(1, { 1, 4, 5 }), { 6, 0, -10 }, 1e-5)
    assert.near(1264, start({ sounding = folder .. "/air.csv", spin_up = 2000, parcels = 16 }).cloud_base, 40)
  end)

  for name, text in pairs {
    ["a spreadsheet's, from the top down"] = "\u{FEFF}Ascent;;\r\n\r\nHeight (km);Temp [°C];Dew point;V;U\r\n"
      .. "3,5;8;-9;10;0\r\n3;6;2;10;0\r\n1,25;17,8;17,5;0;5\r\n0;30;20;0;5\r\n;;\r\n",
    ["a station's, with gaps and a line of units"] = "PRES,HGHT,TEMP,DWPT,DRCT,SKNT\nhPa,m,C,C,deg,knot\n1013,20,,,,\n"
      .. "1000,100,30,20,270,9.71922\n,700,-9999,NaN,,\n866,1350,17.8,17.5,270,9.71922\n"
      .. ",3100,6,2,180,19.43844\n,3600,8,-9,,\n",
    ["in feet and kelvin"] = "z\tT\tTd\twind_x\twind_z\nft\tK\tK\tkm/h\tkm/h\n0\t303.15\t293.15\t18\t0\n"
      .. "4101.05\t290.95\t290.65\t18\t0\n9842.52\t279.15\t275.15\t0\t-36\n11482.94\t281.15\t264.15\t0\t-36\n",
  } do
    it("is the same as " .. name, function()
      support.close(levels(text), levels(PLAIN), 1e-3)
    end)
  end

  it("takes a humidity whose cells say that they are percentages", function()
    support.close(levels "z;T;rh\n0;20;1 %\n900;12;0,5%\n", levels "z,T,rh\n0,20,0.01\n900,12,0.005\n", 1e-6)
  end)

  it("names what is wrong with it", function()
    for message, text in pairs {
      ["needs the columns height, temperature, and dew_point or humidity, but has z, T"] = "z,T\n0,20\n900,12\n",
      ["air.csv:3: 'T' must be a finite number"] = "z,T,rh\n0,20,50\n900,cold,50\n",
      ["air.csv:2: the temperature must be from -120 to 60 °C, but is 293"] = "z,T,rh\n0,293,50\n900,285,50\n",
      ["air.csv:4: the heights must be in order"] = "z,T,rh\n0,20,50\n900,12,50\n500,15,50\n",
      ["air.csv:2: the dew point is above the temperature"] = "z,T,Td\n0,20,25\n900,12,5\n",
      ["a unit that is not known, 'furlongs'"] = "z (furlongs),T,rh\n0,20,50\n900,12,50\n",
      ["air.csv:2: the ground's row has no temperature"] = "z,T,rh\n0,,50\n500,15,50\n900,12,50\n",
      ["the heights span 3 m"] = "z,T,rh\n0,20,50\n3,2,50\n",
    } do
      support.raises(message, levels, text)
    end
  end)
end)

describe("the clouds' shape", function()
  local world = clouds { spin_up = 3000, parcels = 40, wind = { 3, 0, 0 } }
  local cumulus, layer = start(world.options), start { spin_up = 3000, form = "map", size = 12000, cover = 0.3 }

  it("has a flat base where the parcels condensed, and moves with them", function()
    for _, state in ipairs { cumulus, layer } do
      local density = world:volumes(state, 50)
      local lowest, by_height = density:summary().min[2], density:tensor():sum(3):sum(1)
      assert.near(state.cloud_base, 50 * lowest, 110)
      assert.is_true(by_height:slice(1, 1, 8):max():item() > 0.7 * by_height:max():item())
    end
    local mean = select(2, world:volumes(cumulus, 50)):tensor():sum(1):sum(1):sum(1)
    assert.is_true(mean[1] > 0 and mean[2] > 0 and math.abs(mean[3]) < 0.2 * mean[1])
  end)

  it("covers as much of the map as was asked, and is deeper over a parcel", function()
    for _, cover in ipairs { 0.1, 0.5 } do
      local density = world:volumes(layer:with { sky = { cover = cover } }, 100):tensor({ -60, 0, -60 }, { 59, 40, 59 })
      assert.near(cover, #(density:sum(2) - 0.3):relu():nonzero() / 120 ^ 2, 0.05)
    end
    local place = layer.particles.position[layer.particles.condensed:argmax():item()]
    local x, z = (math.floor(place[1] / 100) + 60) % 120 - 60, (math.floor(place[3] / 100) + 60) % 120 - 60
    local function depth_there(state)
      return 100 * world:volumes(state, 100):tensor({ x, 0, z }, { x, 60, z }):sum():item()
    end
    local without = layer:with { particles = { condensed = layer.particles.condensed * 0 } }
    assert.is_true(depth_there(layer) > depth_there(without) + 150)
  end)

  it("is drawn bright on top and dark beneath, under a blue sky", function()
    local drawn, clear = picture(cumulus), picture(cumulus, { opacity = 0 })
    assert.same({ 54, 96, 3 }, drawn:shape())
    assert.is_true(clear[1][1][3] > 1.5 * clear[1][1][1])
    local is_cloud = ((drawn - clear):abs():max(3) * 1e3 - 50):relu():minimum(1):slice(1, 1, 44)
    local rows = (is_cloud:sum(2) - 5):relu():nonzero():reshape { -1 }
    local shades = ((drawn:select(3, 1):slice(1, 1, 44) * is_cloud):sum(2) / is_cloud:sum(2)):take(1, rows)
    assert.is_true(shades:argmin():item() > 0.7 * #shades and shades[1] > shades:min():item() + 0.2)
    assert.is_true(difference(drawn, picture(cumulus, { normals = true })) > 2e-4)
  end)

  it("hides the ground where its voxels lie, seen from far above", function()
    local function red(opacity)
      local overhead = { altitude = 3e4, elevation = -90, azimuth = 0, zoom = 6, size = 256, opacity = opacity }
      return picture(layer, overhead):select(3, 1)
    end
    local seen = (red(1) - red(0) - 0.06):relu()
    -- Near the clouds' base, a voxel of this size is a pixel.
    local voxel = (3e4 - layer.cloud_base - 200) * 1.25 / 6 / 256
    local columns = world:volumes(layer, voxel):tensor({ -128, 0, -72 }, { 127, 200, 71 }):sum(2)
    local drawn, stored = (seen * 1e6):minimum(1), ((columns * voxel - 10):relu() * 1e6):minimum(1)
    assert.near(0.35, stored:mean():item(), 0.25)
    assert.is_true(difference(drawn, stored) < 0.02)
  end)

  it("is drawn from anywhere, and under any light", function()
    local function pick(list)
      return list[math.random(#list)]
    end
    neap.seed(2)
    for _ = 1, 40 do
      local given =
        { size = pick { 16, 17, 31 }, altitude = pick { 0, 1400, 2000, 3e4 }, azimuth = 360 * math.random() }
      given.elevation, given.zoom = pick { -90, -10, 0, 30, 90 }, pick { 0.01, 1, 1, 1000 }
      given.opacity, given.exposure = pick { 0, 0.01, 1, 1e6 }, pick { 0, 1, 1e6 }
      given.sun, given.normals = { pick { 0, 180 }, pick { 10, 90 } }, pick { true, false }
      local drawn = picture(pick { cumulus, layer }, given)
      assert(drawn:is_finite() and support.largest(drawn - 0.5) <= 0.5001, json.encode(given, "the options"))
    end
  end)

  it("is drawn with the same bits by any number of threads", function()
    support.close(support.on_threads(1, picture, layer), support.on_threads(3, picture, layer), 0)
  end)

  support.on_gpu(it, pending)("is drawn alike by OpenCL", function()
    for _, state in ipairs { cumulus, layer } do
      local launches = gpu.use().launches
      local given = { normals = state == cumulus, size = 100 }
      local on_cpu = picture(state, given)
      given.device = "gpu"
      assert.is_true(difference(on_cpu, picture(state, given)) < 2e-5)
      assert.equal(launches + 2, gpu.use().launches)
    end
  end)

  support.on_gpu(it, pending)("is drawn by OpenCL in strips when it is large", function()
    local launches = gpu.use().launches
    local drawn = picture(layer, { size = 1002, elevation = 40, device = "gpu" })
    assert.equal(launches + 4, gpu.use().launches)
    local by_row = (drawn - picture(layer, { size = 1002, elevation = 40 })):abs():mean(3):mean(2)
    assert.is_true(by_row:max():item() < 5e-3 and by_row:mean():item() < 2e-5)
  end)
end)

describe("the scenes of clouds", function()
  local folder = support.folder()

  local function run(...)
    local status, _, errors = support.neap(folder, { ... })
    assert(status == 0, errors)
  end

  it("give the cloud base, and a movie", function()
    run("cloud_layer", "temperature=24", "dew_point=18", "frames=2", "--out", "layer")
    assert.near(758, json.decode(support.read(folder .. "/layer/result.json"), "result").cloud_base, 15)
    assert.equal(640, neap.read_image(folder .. "/layer/movie.png"):size(2))
  end)

  it("have no cloud base in stable air", function()
    run("cumulus", "lapse=3", "parcels=8", "frames=2", "--out", "stable")
    local result = json.decode(support.read(folder .. "/stable/result.json"), "result")
    assert.same({ 0 }, { result.cloudy_parcels, result.cloud_base })
  end)

  it("export to VDB, which retimes better than a cross-fade", function()
    local world = clouds { spin_up = 1200, parcels = 8, wind = { 10, 0, 0 } }
    support.write(
      folder .. "/few.lua",
      [[local neap = require "neap"
      return neap.scene { params = { frames = 2 }, render = { size = 32 }, world = function()
        return neap.clouds { spin_up = 1200, parcels = 8, wind = { 10, 0, 0 }, dt = 20 }
      end }]]
    )
    run("few.lua", "--out", "few", "--vdb")
    run("retime", "few/vdb", "slow/c.#.vdb", "--speed", "1/2")
    local made = {}
    for i = 1, 3 do
      made[i] = neap.vdb.read(("%s/slow/c.%d.vdb"):format(folder, i - 1)).density
    end
    local truth = world:volumes(world:step(start(world.options)), made[2].placement[1])
    local box = truth:summary()
    local function error_of(volume)
      return difference(volume:tensor(box.min, box.max), truth:tensor())
    end
    local blend = (made[1].volume:tensor(box.min, box.max) + made[3].volume:tensor(box.min, box.max)) / 2
    assert.is_true(error_of(made[2].volume) < 0.3 * difference(blend, truth:tensor()))
  end)
end)
