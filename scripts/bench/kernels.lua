-- The cases of kernels.bench.
--
-- Operations are those that the method needs, so Winograd's count only its products. Bytes are those of reading each
-- input and writing each output once, as STREAM counts them.

local clock = require("neap.native.host").clock
local convolve = require("neap.native.nn").convolve
local ffi = require "ffi"
local neap = require "neap"
local probe = require "neap.native.probe"
local process = require "neap.native.process"
local updates = require "neap.native.optim"

local ROUNDS, SECONDS = 6, 0.05
local LONG = 2 ^ 25

ffi.cdef "double bench_arithmetic(), bench_triad(), bench_smoother(int), bench_direct(int);"

local inside

---@alias neap.BenchRun fun(): number, number? does the work; gives its items, and its seconds if only a part counts

local function convolution(shape, wanted)
  local channels, weight_shape = shape[#shape], { 3, 3, #shape == 5 and 3 or nil }
  table.insert(weight_shape, channels)
  table.insert(weight_shape, channels)
  local given = { input = neap.randn(shape), weight = neap.randn(weight_shape) }
  local function sum()
    return probe.call("layer", convolve, given.input, given.weight, nil, 1):sum()
  end
  return function()
    probe.profile(true)
    local _ = wanted and neap.grad(sum, given[wanted]) or sum()
    probe.profile(false)
    return given.input:size(), table.remove(probe.sections())[wanted and "backward" or "forward"]
  end
end

local function streaming(work)
  local a, b = neap.randn { LONG }, neap.randn { LONG }
  return function()
    work(a, b)
    return LONG
  end
end

---@param warm integer steps
---@return fun(): neap.State the same step, again and again
local function stepper(world, warm)
  local state = world:initial()
  for _ = 1, warm do
    state = world:step(state)
  end
  return function()
    return world:step(state)
  end
end

local function plume(n, settings)
  local function ball(height, radius)
    return { shape = neap.shape.sphere { center = { n / 2, height * n, n / 2 }, radius = radius * n } }
  end
  return neap.fluid {
    size = { n, n, n },
    cells = { n, n, n },
    dt = 0.5,
    cfl = math.huge,
    method = settings.method,
    boundary = { top = "open" },
    buoyancy = { 0, 0.256, 0 },
    sources = { ball(0.1, 0.08) },
    solids = { ball = settings.ball and ball(0.5, 0.15) },
  }
end

local function dam()
  local fill = neap.shape.box { min = { 0, 0, 0 }, max = { 0.4, 0.6, 1 } }
  return stepper(
    neap.liquid { size = { 1, 1, 1 }, cells = { 80, 80, 80 }, dt = 0.005, cfl = math.huge, fill = { fill } },
    8
  )
end

---A step, of which only one method of a binding's class counts.
local function transfer(class, name)
  local step, seconds = dam(), 0
  local methods = debug.getregistry()[class].__index
  local method = methods[name]
  local function stop(start, ...)
    seconds = clock() - start
    return ...
  end
  methods[name] = function(...)
    return stop(clock(), method(...))
  end
  return function()
    local count = #step().particles.id
    return count, seconds
  end
end

local function tank(tolerance)
  local fill = neap.shape.box { min = { 0, 0, 0 }, max = { 0.4, 0.6, 0.4 } }
  return stepper(
    neap.sph { size = { 1, 0.8, 0.4 }, spacing = 0.01, dt = 0.002, tolerance = tolerance, fill = { fill } },
    1
  )
end

local function whole(step)
  return function()
    step()
    return 1
  end
end

---@type { [1]: string, [2]: number, [3]: number, [4]: fun(): neap.BenchRun }[] name; an item's operations and bytes
local CASES = {}

local function case(name, operations, bytes, prepare, ...)
  local arguments = { ... }
  CASES[#CASES + 1] = {
    name,
    operations,
    bytes,
    function()
      return prepare(unpack(arguments))
    end,
  }
end

for _, layer in ipairs { { "2D", 2.25, { 16, 128, 96, 32 } }, { "3D", 6.75, { 2, 32, 64, 48, 32 } } } do
  local name, products, shape = unpack(layer)
  case(name .. " convolution", 2 * 32 * products, 8, convolution, shape)
  case(name .. " convolution, the input's gradient", 2 * 32 * products, 8, convolution, shape, "input")
  case(name .. " convolution, the weight's gradient", 2 * 32 * products, 8, convolution, shape, "weight")
end
case("matrix product", 2 * 1024, 12, function()
  local square = neap.randn { 1024, 1024 }
  return function()
    return square:matmul(square):size()
  end
end)
-- Down, it reads one array and writes one and an eighth; up, it reads two and an eighth and writes one.
case("multigrid smoother", 4 * 18, 21, function()
  return function()
    return inside.bench_smoother(256)
  end
end)
-- A real transform of n takes 2.5 log₂ n an element: along two axes, there and back. Then an elimination.
case("direct solver", 4 * 2.5 * 7 + 8, 8, function()
  return function()
    return inside.bench_direct(128)
  end
end)
case("advection", 135, 20, function()
  local state = stepper(plume(128, {}), 5)()
  return function()
    neap.grid.advect(state.density, state.velocity, 0.5)
    return 128 ^ 3
  end
end)
-- Four lattices of eight corners, each with a weight and a weighted value.
case("FLIP, particles to grid", 4 * 8 * 5, 24, transfer, "tank", "flow")
case("FLIP, grid to particles", 2 * 3 * 2 * 21, 48, transfer, "flow", "carry")
-- An iteration goes twice over some 30 neighbours, with a link and a weight for each. It is charged the whole substep.
case("SPH's pairs", 30 * (10 + 12), 2 * 30 * 8, function()
  local step = tank(2e-5)
  return function()
    local state = step()
    return state.iterations * #state.particles.id
  end
end)
case("elementwise, a + b", 1, 12, streaming, function(a, b)
  return a + b
end)
case("sum", 1, 4, streaming, function(a)
  return a:sum()
end)
case("Adam", 14, 28, function()
  local mean, square = neap.zeros { LONG }, neap.zeros { LONG }
  local update = { rate = 1e-3, gradient_scale = 1, momentum = 0.9, second_momentum = 0.999, epsilon = 1e-8, step = 1 }
  return streaming(function(parameter, gradient)
    updates.adam(update, parameter, gradient, mean, square)
  end)
end)
case("a training step", nil, nil, function()
  return whole(dofile("scripts/bench/autoencoder.lua")("8x64x48", 32))
end)
case("a training step, 3D", nil, nil, function()
  return whole(dofile("scripts/bench/autoencoder.lua")("2x32x32x24", 16))
end)
case("a step of smoke", nil, nil, function()
  return whole(stepper(plume(128, {}), 3))
end)
case("a step of smoke, around a ball", nil, nil, function()
  return whole(stepper(plume(128, { ball = true }), 3))
end)
case("a step of smoke, by flow maps", nil, nil, function()
  return whole(stepper(plume(64, { method = "flow_map" }), 3))
end)
case("a step of FLIP", nil, nil, function()
  return whole(dam())
end)
case("a step of SPH", nil, nil, function()
  return whole(tank(1e-3))
end)

---@param run neap.BenchRun
---@return number items a second, over at least SECONDS
local function rate_of(run, threads)
  neap.threads(threads)
  local items, seconds, first = 0, 0, clock()
  repeat
    local start = clock()
    local count, part = run()
    items, seconds = items + count, seconds + (part or clock() - start)
  until clock() - first > SECONDS
  return items / seconds
end

---Raises the best rates so far, on one thread and on two.
---@param best number[]
---@param run neap.BenchRun
local function raise(best, run)
  for threads = 1, 2 do
    best[threads] = math.max(best[threads] or 0, rate_of(run, threads))
  end
end

local function shares(unit, rates, limit)
  return unit and ("%.0f%%, %.0f%%"):format(100 * unit * rates[1] / limit[1], 100 * unit * rates[2] / limit[2]) or ""
end

---@param library string kernels.c, built
---@param pattern string
return function(library, pattern)
  inside = ffi.load(library)
  local peak, triad, chosen = {}, {}, {}
  for _, entry in ipairs(CASES) do
    chosen[#chosen + 1] = entry[1]:find(pattern) and { entry = entry, run = entry[4](), rates = {} } or nil
  end
  assert(#chosen > 0, "no case matches")
  -- The machine's speed drifts, so each case has its turns spread over the whole run.
  for _ = 1, ROUNDS do
    for i, found in ipairs(chosen) do
      raise(found.rates, found.run)
      if i % 8 == 1 then
        raise(peak, inside.bench_arithmetic)
        raise(triad, inside.bench_triad)
      end
    end
  end
  local bandwidth = { 12 * triad[1], 12 * triad[2] }
  local limits = "On one thread and two, the peak is %.0f and %.0f Gflop/s, and the bandwidth %.1f and %.1f GB/s."
  print(limits:format(peak[1] / 1e9, peak[2] / 1e9, bandwidth[1] / 1e9, bandwidth[2] / 1e9))
  print(("%-40s %12s %12s %10s %10s"):format("", "peak", "bandwidth", "two / one", "shared"))
  local other = process.start({ "sh", "-c", "while :; do :; done" }, "/dev/null")
  for _, found in ipairs(chosen) do
    local entry, rates, shared = found.entry, found.rates, 0
    for _ = 1, ROUNDS do
      shared = shared + rate_of(found.run, 2) / ROUNDS
    end
    local computed, moved = shares(entry[2], rates, peak), shares(entry[3], rates, bandwidth)
    print(("%-40s %12s %12s %10.2f %10.2f"):format(entry[1], computed, moved, rates[2] / rates[1], rates[2] / shared))
  end
  other:kill()
end
