-- The studies' datasets, and the sizes of their data and networks under each preset.

local disk = require "neap.disk"
local stages = require "neap.world_model"
local system = require "neap.native.system"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"
local writer = require "neap.writer"

local sizes = {}

sizes.PRESETS = { "tiny", "quick", "paper" }

local NETWORKS = {
  tiny = { code = 4, filters = 4, hidden = 8, autoencoder_steps = 4, integrator_steps = 4, integrator_batch = 4 },
  quick = { autoencoder_steps = 2000, integrator_steps = 800 },
  paper = {
    filters = 64,
    lr = 1e-4,
    hidden = 1024,
    dropout = 0.1,
    autoencoder_steps = 100000,
    integrator_steps = 8000,
    integrator_batch = 1024,
  },
}

local function viscosities(...)
  local list = {}
  for i, reynolds in ipairs { ... } do
    list[i] = 0.2 / reynolds
  end
  return { viscosity = list }
end

-- The last two are held out.
local STREETS = viscosities(50, 60, 80, 100, 120, 140, 160, 180, 70, 130)

-- For each scene and preset: cells, frames, and the sequences for training, validation and testing. `seeds` limits
-- those of a scene that is too costly for more.
local DATA = {
  moving_source = {
    tiny = { { 8, 12 }, 8, 10, 1, 1 },
    quick = { { 48, 64 }, 400, 100, 5, 10 },
    paper = { { 48, 64 }, 400, 100, 5, 10 },
  },
  leapfrog = {
    tiny = { { 16, 16 }, 8, 2, nil, 1 },
    quick = { { 64, 64 }, 400, 4, nil, 1 },
    paper = { { 256, 256 }, 400, 4, nil, 1 },
  },
  taylor_vortices = {
    tiny = { { 16, 16 }, 6, 2, nil, 1 },
    quick = { { 64, 64 }, 300, 27, nil, 3, seeds = 1 },
    paper = { { 256, 256 }, 300, 27, nil, 3 },
  },
  karman = {
    tiny = { { 24, 10 }, 8, 8, nil, 2, vary = STREETS },
    quick = { { 96, 40 }, 400, 8, nil, 2, vary = STREETS },
    paper = { { 384, 160 }, 400, 8, nil, 2, vary = STREETS },
  },
  leapfrog3d = {
    tiny = { { 12, 8, 8 }, 3, 1, nil, 1 },
    quick = { { 64, 32, 32 }, 100, 7, nil, 1, seeds = 1, options = { batch = 1, autoencoder_steps = 1000 } },
    paper = { { 128, 64, 64 }, 100, 9, nil, 1, options = { batch = 4 } },
  },
}

---@param scene string
---@param preset string
---@return number
function sizes.most_seeds(scene, preset)
  return DATA[scene][preset].seeds or math.huge
end

---Copies a dataset's velocity, with the change in its mean speed as the action. The mean velocity would not do: in a
---closed box it is always zero.
---@param data neap.Dataset
---@param path string
local function write_stand_in(data, path)
  local layout = { sequences = data.sequences, frames = data.frames, time = data:time() }
  layout.arrays = { velocity = tensor.zeros(data:shape "velocity"), actions = tensor.zeros { 1 } }
  layout.locations, layout.attributes = { velocity = data.location }, { dx = data.dx, dt = data.dt }
  writer.write(path, layout, function(output)
    for sequence = 1, data.sequences do
      local before
      for frame = 1, data.frames do
        local velocity = data:read("velocity", sequence, frame, frame)
        local speed = (velocity ^ 2):sum(-1):sqrt():mean()
        output:write("velocity", sequence, frame, velocity)
        output:write("actions", sequence, frame, (speed - (before or speed)):unsqueeze(1))
        before = speed
      end
    end
  end)
end

---Makes a scene's dataset in a folder, unless it is there, and gives the parameters of `neap world_model` for it.
---@param folder string
---@param scene string
---@param preset string
---@return table<string, any>
function sizes.prepare(folder, scene, preset)
  local size, path = DATA[scene][preset], ("%s/%s.h5"):format(folder, scene)
  local cells, frames, training, validation, held_out = unpack(size, 1, 5)
  local plan = { sequences = training + (validation or 0) + held_out, vary = size.vary }
  local data = stages.make_dataset(scene, path, tree.merge(plan, { params = { cells = cells, frames = frames } }))
  if scene == "leapfrog" then
    path = disk.folder_of(path) .. "/leapfrog_stand_in.h5"
    if not system.kind(path) then
      write_stand_in(data, path)
    end
  end
  data:close()
  local split = { data = path, training = training, validation = validation, held_out = held_out }
  -- Naming what would be the defaults lets studies that vary them share these trials.
  return tree.merge({ window = 30, loss = "rollout", supervision = "together" }, NETWORKS[preset], size.options, split)
end

return sizes
