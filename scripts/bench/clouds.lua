-- A layer of cumulus by the cloud map, and the same view as separate parcels.

local host = require "neap.native.host"
local native = require "neap.native.clouds"
local neap = require "neap"
local scene = require("neap.script").load "cloud_layer"
local skies = require "neap.clouds.sky"

local PARCELS, SEEDS = 85, 3

-- That of the scene's movie.
local CAMERA = { y = 120, pitch = 14, width = 1.25, sun_azimuth = -75, sun_elevation = 40, opacity = 1, exposure = 1 }

local function draw(state)
  return native.draw(skies.of_state("clouds.bench", state), CAMERA, 640, 360)
end

---The share of the sky that cloud hides.
local function hidden(state)
  local clear = state:with { particles = { condensed = state.particles.condensed * 0 }, sky = { activity = 0 } }
  local change = (draw(state) - draw(clear)):abs():max(3):slice(1, 1, 300)
  return #(change - 0.05):relu():nonzero() / change:size()
end

---Parcels that are all cloudy, and scattered over the ground in view, as far as makes them hide this much sky.
local function separate(share)
  local world, places = neap.clouds { temperature = 28, wind = { 5, 0, 0 }, renew = false, dt = 5, radius = 300 }, {}
  local draws, best, least = neap.rand { PARCELS, 3 }, nil, math.huge
  for reach = 12000, 40000, 2000 do
    for i = 1, PARCELS do
      local distance = 2000 + reach * math.sqrt(draws[i][1])
      places[i] = { 1.25 * distance * (draws[i][2] - 0.5) - 1000, 700 + 500 * draws[i][3], -distance }
    end
    local state = world:initial { particles = { position = places } }
    while #state.particles.condensed:nonzero() < PARCELS and state.time < 600 do
      state = world:step(state)
    end
    local off = math.abs(hidden(state) - share)
    best, least = off < least and state or best, math.min(off, least)
  end
  return world, best
end

local function time(total, world, state, frames)
  total.hidden = total.hidden + hidden(state)
  total.processor = total.processor - os.clock()
  for _ = 1, frames do
    local start = host.clock()
    state = world:step(state)
    local stepped = host.clock()
    draw(state)
    -- The next tensor sets off the collection of old pictures, which is a cost of drawing.
    neap.zeros { 1 }
    total.physics, total.drawing = total.physics + stepped - start, total.drawing + host.clock() - stepped
  end
  total.processor = total.processor + os.clock()
end

return function(frames)
  local totals = {}
  for i, name in ipairs { "cloud map, 16 parcels", "85 separate parcels" } do
    totals[i] = { name = name, hidden = 0, physics = 0, drawing = 0, processor = 0 }
  end
  for seed = 1, SEEDS do
    neap.seed(seed)
    local world = scene:world()
    local state = world:initial()
    time(totals[1], world, state, frames)
    world, state = separate(hidden(state))
    time(totals[2], world, state, frames)
  end
  for _, total in ipairs(totals) do
    local all, count = total.physics + total.drawing, SEEDS * frames
    local line = "%-21s hides %2.0f%% of the sky: %5.1f frames a second, %5.1f ms of processor each, physics %.1f%%"
    local hides, each = 100 * total.hidden / SEEDS, 1e3 * total.processor / count
    print(line:format(total.name, hides, count / all, each, 100 * total.physics / all))
  end
  print(
    ("The map draws %.1f times as fast, on %d threads."):format(totals[2].drawing / totals[1].drawing, neap.threads())
  )
end
