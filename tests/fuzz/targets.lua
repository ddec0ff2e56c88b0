-- The parsers, each with a way to give it bytes, and good inputs to start from. They work in the folder given to
-- `start`, or in $NEAP_FUZZ_WORK. scripts/fuzz drives them, and tests/lua/fuzz_spec.lua replays what that found.

local csv = require "neap.csv"
local disk = require "neap.disk"
local ffi = require "ffi"
local json = require "neap.json"
local neap = require "neap"
local system = require "neap.native.system"
local tree = require "neap.tree"
local zlib = require "neap.native.zlib"

local fuzz, targets, work = {}, {}, nil

local function put(name, bytes)
  local path = work .. "/" .. name
  system.make_folder(disk.folder_of(path))
  local file = assert(io.open(path, "wb"))
  file:write(bytes)
  file:close()
  return path
end

-- A fuzzer cannot get past gzip's checksum by itself.
local function put_gzipped(name, bytes)
  zlib.write(work .. "/" .. name, bytes)
  return work .. "/" .. name
end

local function packed(type, numbers)
  return ffi.string(ffi.new(type .. "[?]", #numbers, numbers), #numbers * ffi.sizeof(type))
end

local function padded(bytes, size)
  return bytes .. ("\0"):rep(size - #bytes)
end

local function saved(name, tensors)
  neap.save(work .. "/" .. name, tensors, not name:find "npy$" and { note = "a", dx = 0.5 } or nil)
  return disk.read(work .. "/" .. name)
end

-- Calls each, so that one's refusal does not hide the other.
local function each(path, ...)
  local refusal
  for _, read in ipairs { ... } do
    local ok, problem = pcall(read, path)
    refusal = not ok and (not refusal or fuzz.is_fault(problem)) and problem or refusal
  end
  return refusal and error(refusal, 0)
end

local function read_dataset(path)
  local data = require("neap.dataset").open_quietly(path)
  local ok, problem = pcall(function()
    for _, name in ipairs(data.names) do
      data:read(name, 1, 1, 1)
    end
    data:params()
    return data:has "particles/count" and data:particles(1, 1)
  end)
  data:close()
  return ok or error(problem, 0)
end

for _, extension in ipairs { "npy", "npz", "safetensors" } do
  targets[extension] = {
    seeds = function()
      local name, velocity = "seed." .. extension, neap.ones { 1, 2, 3, 3, 2 }
      local other = extension == "npy" and { neap.zeros({ 3 }, "int64") }
        or { velocity = velocity, time = neap.zeros({ 2 }, "float64"), params = { a = neap.zeros({ 1 }, "int64") } }
      return { saved(name, { velocity = velocity }), saved(name, other) }
    end,
    parse = function(bytes)
      each(put("a." .. extension, bytes), neap.load, read_dataset)
    end,
  }
end

targets.uni = {
  seeds = function()
    local function file(signature, header, count)
      return padded(signature .. packed("int32_t", header), 292) .. packed("float", { 1 }):rep(count)
    end
    return { file("MNT3", { 2, 2, 1, 8, 2, 12 }, 12), file("PB02", { 2, 4, 4, 4, 0, 16 }, 8) }
  end,
  parse = function(bytes)
    each(put_gzipped("a.uni", bytes), neap.load, read_dataset)
  end,
}

targets.blender_config = {
  seeds = function()
    return { packed("int32_t", { 8 }):rep(51) }
  end,
  parse = function(bytes)
    require("neap.retime.blender").read_config(put_gzipped("config.uni", bytes))
  end,
}

targets.ply = {
  seeds = function()
    local header = "ply\nformat %s 1.0\ncomment frame_seconds 0.5\ncomment axes 2\nelement vertex 1\nproperty float x\n"
      .. "property float y\nproperty double z\nproperty float vx\nproperty float vy\nproperty int id\nend_header\n"
    return { header:format "ascii" .. "1 2 3 4 5 6\n", header:format "binary_big_endian" .. ("\1"):rep(28) }
  end,
  parse = function(bytes)
    put("points/1.ply", bytes)
    read_dataset(work .. "/points/#.ply")
  end,
}

local function mesh_reader(name)
  return function(bytes)
    local mesh = neap.shape.mesh(put(name, bytes))
    mesh:distance { 0.1, 0.2, 0.3 }
    neap.shape.mesh(work .. "/" .. name, { section = 0.25 }):distance { 0.1, 0.2 }
  end
end

local CORNERS, FACES = { { 0, 0, 0 }, { 1, 0, 0 }, { 0, 1, 0 }, { 0, 0, 1 } }, { "132", "124", "143", "234" }

targets.obj = {
  seeds = function()
    return {
      "o a\nv 0 0 0\nv 1 0 0\nv 0 1e0 0\nv 0 0 1 # top\nvn 0 0 1\nf 1 3 2\nf 1/1/1 2//1 4\nf -4 -1 \\\n3\nf 2 3 4 1\n",
    }
  end,
  parse = mesh_reader "a.obj",
}

targets.stl = {
  seeds = function()
    local words, binary = "solid a\n", padded("", 80) .. packed("int32_t", { #FACES })
    for _, face in ipairs(FACES) do
      words, binary = words .. "facet normal 0 0 0\nouter loop\n", binary .. padded("", 12)
      for corner in face:gmatch "." do
        words = words .. "vertex " .. table.concat(CORNERS[tonumber(corner)], " ") .. "\n"
        binary = binary .. packed("float", CORNERS[tonumber(corner)])
      end
      words, binary = words .. "endloop\nendfacet\n", binary .. "\0\0"
    end
    return { words .. "endsolid a\n", binary }
  end,
  parse = mesh_reader "a.stl",
}

local function texts(...)
  local list = { ... }
  return function()
    return list
  end
end

targets.csv = {
  seeds = texts('A title\r\ntime,"a ""b""",c\ns,m,m\n0,1,2\n0.5,-1e3,4\n', "\u{FEFF}# t;x\n0,5;1\n1;\u{2212}2\n"),
  parse = function(bytes)
    csv.numbers(bytes)
    local sheet = csv.read(put("a.csv", bytes))
    for column = 1, #sheet.names do
      assert(not sheet:is_numeric(column) or sheet:number(#sheet.rows, column))
    end
  end,
}

targets.curve = {
  seeds = texts(
    "# ramp\noutput,input\n1,1\n10,5.5 # slow\n20,6\n",
    "input;output\r\n1,5;1\r\n2;8\r\n",
    "\255\2541\0,\0002\0"
  ),
  parse = function(bytes)
    local curves = require "neap.retime.curve"
    local at, first, last = curves.through(curves.read(put("curve.csv", bytes)), "curve.csv")
    local time = at(first / 2 + last / 2)
    return time == time or error "[neap] the curve gives NaN"
  end,
}

targets.deep_fluids = {
  seeds = texts "num_param: 2\np0: src_x\np1: frames\nresolution_x: 3\nresolution_y: 3\ntime_step: 0.5\n",
  parse = function(bytes)
    if not system.kind(work .. "/fluids/v") then
      neap.save(work .. "/fluids/v/0_0.npz", { x = neap.ones { 3, 3, 2 }, y = neap.ones { 2 } })
    end
    read_dataset(disk.folder_of(put("fluids/args.txt", bytes)))
  end,
}

targets.splash_model = {
  seeds = function()
    local model = json.decode(require("neap.native.host").bundled["models/splash_2d_5mm.json"])
    for _, network in pairs(model.networks) do
      network.hidden_bias, network.output = { 0 }, { network.output[1] }
      for i in ipairs(network.hidden) do
        network.hidden[i] = { 0 }
      end
    end
    return { json.encode(model) }
  end,
  parse = function(bytes)
    require("neap.splash.model").load(put("model.json", bytes))
  end,
}

local DECLARED = neap.experiment {
  params = { n = neap.param { 1, type = "integer" }, x = 0.5, v = { 1, 2 }, b = true, s = "a" },
  run = print,
}.params

local function refuse(format, ...)
  error(format:format(...), 0)
end

targets.run_folder = {
  seeds = texts '{"format_version": 1, "n": 2, "x": "inf", "v": [1], "run": {"script": "a", "requested": {"n": [1]}}}',
  parse = function(bytes)
    local folder, path = require "neap.run.folder", disk.folder_of(put("run/params.json", bytes))
    local script = { params = DECLARED, source = { name = "a" } }
    require("neap.params").resolve(
      path,
      DECLARED,
      folder.resumed_params(path, script, folder.read_params(path), { n = 2 })
    )
  end,
}

targets.command_line = {
  seeds = texts(
    "s x=0.5 s=log: --out o",
    "s n=1..3 x=0.5,inf v=2x3 b=on s=a\\,b --out=o --jobs 2",
    "s x=log:1e-4:1 n=uniform:1:9 --out o --samples 2"
  ),
  parse = function(bytes)
    local arguments, words = require "neap.arguments", {}
    for word in bytes:gmatch "[^%z ]+" do
      words[#words + 1] = word
    end
    local call = arguments.parse(require "neap.commands.sweep", words)
    each(call, function()
      arguments.values(call, DECLARED, "parse")
    end, function()
      arguments.values(call, DECLARED, "parse_list")
    end, function()
      local vary = {}
      for name, word in pairs(call.settings) do
        vary[name] = word:find ":.*:" and word or nil
      end
      require("neap.sweep.plan").make(DECLARED, { vary = vary, params = {}, samples = next(vary) and 2 }, refuse)
    end)
  end,
}

targets.file_pattern = {
  seeds = texts("a/smoke.####.vdb", "smoke.%04d.vdb", "smoke.$F4.vdb"),
  parse = function(bytes)
    local pattern = require("neap.sequence").pattern(bytes)
    return pattern and pattern:path(7) and pattern:path(-12)
  end,
}

-- A script is decoded, compiled for a prompt and completed, but never run.
targets.source = {
  seeds = texts(
    "local a = [==[x]==] -- b\nneap.fluid { method = 'f\\'', solids = { a = { s",
    "\255\254x\0=\0\61\216\0\222"
  ),
  parse = function(bytes)
    local script = require "neap.script"
    script.summary(script.find(put("a.lua", bytes), refuse))
    local session = require("neap.prompt.session").new()
    require("neap.prompt.complete").words(session, bytes)
    require("neap.prompt.complete").subject(session, bytes, math.floor(#bytes / 2))
    session:compile(bytes, "cell")
  end,
}

fuzz.NAMES = tree.keys(targets)

-- A refusal names its cause. An error at a line of the library does not.
function fuzz.is_fault(problem)
  return tostring(problem):find "%[neap%]" ~= nil
end

-- Returns a function that gives bytes to a parser, raises if that finds a fault, and else returns any refusal.
function fuzz.start(name, folder)
  work = folder or os.getenv "NEAP_FUZZ_WORK"
  return function(bytes)
    local ok, problem = pcall(targets[name].parse, bytes)
    if not ok and fuzz.is_fault(problem) and not bytes:find "%[neap%]" then
      error(problem, 0)
    end
    return not ok and tostring(problem) or nil
  end
end

function fuzz.seeds(name, folder)
  work = folder
  return targets[name].seeds()
end

return fuzz
