-- One small file of each stored format, in tests/fixtures/files: how it was made, and how it is read.
-- A file is never made again, since it stands for the version that wrote it. A new format, or a new version of one,
-- gets an entry here, and scripts/release makes what is missing.

local disk = require "neap.disk"
local json = require "neap.json"
local neap = require "neap"
local system = require "neap.native.system"
local text = require "neap.text"
local tree = require "neap.tree"

local fixtures = {}

local PROGRAM = text.shell_word(system.real_path "/proc/self/exe")

-- Runs lines of shell beside a file, with its name for each @.
local function shell(path, line)
  line = line:gsub("@", path:match "[^/]*$"):gsub("%f[^%z ]neap ", { ["neap "] = PROGRAM .. " " })
  local status = os.execute(("cd %s && { %s; } >/dev/null 2>&1"):format(text.shell_word(disk.folder_of(path)), line))
  assert(status == 0 or status == true, "failed: " .. line)
end

local function by(line)
  return function(path)
    shell(path, line)
  end
end

local function read_dataset(path)
  local data, found = neap.dataset(path), {}
  for _, name in ipairs(data.names) do
    for sequence = 1, data.sequences do
      found[name .. " " .. sequence] = data:read(name, sequence)
    end
  end
  found.params, found.time, found.dx = data:params(), data:time(), data.dx
  found.particles = data:has "particles/count" and data:particles(data.sequences, data.frames) or nil
  return found
end

local function read_tensors(path)
  return { neap.load(path) }
end

local function two_steps(world)
  local action = world.actions > 0 and neap.ones { world.actions } * 0.25 or nil
  return world:step(world:step(world:initial(), action), action)
end

local function write_tensors(path)
  local tensors = { a = neap.rand { 2, 3 }, group = { ids = neap.tensor({ 1, 2 ^ 40 }, "int64") } }
  neap.save(path, tensors, { window = 15 })
end

local SMOKE = "moving_source cells=16x16 frames=4"
local CODED = "filters=2 code=4 hidden=4 window=2 autoencoder_steps=3 integrator_steps=3"

local function model(settings)
  return {
    write = by("neap world_model data=dataset.h5 " .. settings .. " --out made && mv made/model.h5 @ && rm -r made"),
    read = function(path)
      return { weights = neap.load(path), velocity = two_steps(neap.model(path)).velocity:tensor() }
    end,
  }
end

-- Dies in its fourth step, unless it is resumed.
local TRAINING = [[
local neap = require "neap"
return neap.experiment { params = { steps = 6 }, run = function(p, run)
  local net = neap.nn.linear(2, 1)
  local opt = neap.optim.adam(net:parameters(), { lr = 0.1 })
  local drawn = run:remember("drawn", os.time)
  for step in run:steps(p.steps, { net = net, opt = opt }) do
    run:log { step = step, loss = opt:step(function() return ((net(neap.ones { 1, 2 }) - 1) ^ 2):mean() end) }
    if os.getenv "FIRST" then if step == 4 then os.exit(0) end else assert(step >= 4, "it began again") end
  end
  return { weight = net.weight, drawn = drawn % 1000 }
end }
]]

local CLOCK = 'return require("neap").experiment { run = function() return { at = os.time() % 1000 } end }'

local function numbers_in(path)
  return select(2, require("neap.csv").numbers(disk.read(path)))
end

-- In the order of their names, which puts the datasets before what is made of them.
fixtures.KINDS = {
  ["dataset.h5"] = { write = by("neap dataset " .. SMOKE .. " --sequences 3 --out @"), read = read_dataset },
  ["dataset_packed.h5"] = {
    write = by("neap dataset " .. SMOKE .. " --sequences 1 --float16 --compress --out @"),
    read = read_dataset,
  },
  ["dataset_particles.h5"] = {
    write = by "neap dataset dam cells=16x8 frames=2 --sequences 1 --out @",
    read = read_dataset,
  },
  ["emulator.h5"] = {
    write = function(path)
      neap
        .emulate(neap.dynamics.truck(), { samples = 400, length = 4, tests = 2, steps = 20, hidden = { 4 } })
        :save(path)
    end,
    read = function(path)
      return two_steps(neap.emulator(path))
    end,
  },
  ["model_generator.h5"] = model "model=generator filters=2 steps=3",
  ["model_grid.h5"] = model "model=grid filters=2 steps=3 window=2",
  ["model_hybrid.h5"] = model "model=hybrid filters=2 steps=3 window=2",
  ["model_latent.h5"] = model(CODED),
  ["model_linear.h5"] = model "model=linear modes=2",
  ["model_physics.h5"] = model "model=physics filters=2 steps=3",
  ["model_recurrent.h5"] = model("model=recurrent " .. CODED),
  particles_ply = {
    write = by "neap convert dataset_particles.h5 '@/#.ply'",
    read = function(path)
      return read_dataset(path .. "/#.ply")
    end,
  },
  ["policy.safetensors"] = {
    write = function(path)
      neap.control.policy({ inputs = 2, actions = 1, hidden = { 3 }, limits = { -2, 2 }, gain = 1 }):save(path)
    end,
    read = function(path)
      return { (neap.control.load(path)({ 1, -1 })) }
    end,
  },
  run = {
    write = function(path)
      disk.write(path .. "/train.lua.txt", TRAINING)
      shell(path, "cd @ && FIRST=1 NEAP_CHECKPOINT_SECONDS=0 neap train.lua.txt --threads 1 --out out")
    end,
    read = function(path)
      shell(path, "cd @ && neap train.lua.txt --resume --out out")
      return { json.decode(disk.read(path .. "/out/result.json")), numbers_in(path .. "/out/metrics.csv") }
    end,
  },
  ["splash.h5"] = {
    write = function(path)
      require("neap.splash.model").bundled(2, 0.005):save(path)
    end,
    read = function(path)
      return require("neap.splash.model").load(path).networks
    end,
  },
  sweep = {
    write = function(path)
      disk.write(path .. "/clock.lua.txt", CLOCK)
      shell(path, "cd @ && neap sweep clock.lua.txt seed=1..2 --out out --no-report && rm out/trials/*/*.html")
    end,
    -- A trial that was not recognised would run again, at another time.
    read = function(path)
      shell(path, "cd @ && neap sweep clock.lua.txt seed=1..2 --out out")
      return numbers_in(path .. "/out/results.csv")
    end,
  },
  ["tensors.h5"] = { write = write_tensors, read = read_tensors },
  ["tensors.npz"] = { write = write_tensors, read = read_tensors },
  ["tensors.safetensors"] = { write = write_tensors, read = read_tensors },
  ["volume.vdb"] = {
    write = function(path)
      local volume = neap.volume(neap.rand { 3, 4, 5 }, { voxel = 0.5, origin = { 1, 2, 3 } })
      neap.vdb.write(path, { { name = "density", volume = volume, class = "fog volume" } })
    end,
    read = function(path)
      local volume = neap.vdb.read(path).density.volume
      return { volume:tensor(), (volume:points()) }
    end,
  },
  ["well.hdf5"] = { write = by "neap convert dataset_packed.h5 @ --to well", read = read_dataset },
}

local function add_numbers(found, value, path)
  if type(value) == "number" or neap.is_tensor(value) then
    local flat, sum, size = neap.tensor(value, "float64"):reshape { -1 }, 0, 0
    -- Weighted by place, so that the order counts too.
    for i, number in ipairs(flat:totable()) do
      sum, size = sum + number * math.cos(i), size + math.abs(number)
    end
    local shape = type(value) == "number" and "" or table.concat(value:shape(), "x")
    found[path] = { shape = shape, sum = tonumber(("%.7g"):format(sum)), size = tonumber(("%.3g"):format(size)) }
  elseif type(value) == "table" then
    for key, part in pairs(value) do
      add_numbers(found, part, path .. "/" .. key)
    end
  end
  return found
end

-- The shape and a checksum of everything that is read from a file.
function fixtures.digest(name, path)
  return add_numbers({}, fixtures.KINDS[name].read(path), "")
end

local function add_missing()
  local folder, record = system.real_path "tests/fixtures/files", "tests/fixtures/expected.json"
  -- A model notes where its data lay, so the files are made outside the checkout.
  local work = os.tmpname()
  shell(work, "rm @ && cp -r " .. text.shell_word(folder) .. " @")
  local expected, lines = system.kind(record) and json.decode(disk.read(record)) or {}, {}
  for i, name in ipairs(tree.keys(fixtures.KINDS)) do
    local path = work .. "/" .. name
    if not system.kind(path) then
      fixtures.KINDS[name].write(path)
      shell(path, "cp -r @ " .. text.shell_word(folder))
      expected[name] = fixtures.digest(name, path)
    end
    lines[i] = ("%s: %s"):format(json.encode(name), json.encode(expected[name]))
  end
  shell(work, "rm -r @")
  disk.write(record, "{\n" .. table.concat(lines, ",\n") .. "\n}\n")
end

if ... == "--add" then
  add_missing()
end

return fixtures
