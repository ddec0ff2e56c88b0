-- A small valid call of each public name, for misuse to start from. It is made from the types in the reference, so a
-- new name needs an entry here only if its types do not say enough.

local neap = require "neap"
local reference = require("neap.reference").get()
local tree = require "neap.tree"
local types = require "neap.reference.types"

local valid = {}

local function once(make)
  local made
  return function()
    made = made or make()
    return made
  end
end

local function constant(value)
  return function()
    return type(value) == "table" and getmetatable(value) == nil and tree.merge(value) or value
  end
end

local count = 0
local function new_path(extension)
  count = count + 1
  return ("out-%d%s"):format(count, extension or "")
end

local function saved(path, write)
  return once(function()
    write(path)
    return path
  end)
end

local function text_file(path, text)
  return saved(path, function()
    require("neap.disk").write(path, text)
  end)
end

local function ball()
  return neap.shape.sphere { center = { 0.5, 0.5 }, radius = 0.25 }
end

local function swirl()
  return neap
    .fluid({ size = { 1, 1 }, cells = { 8, 8 }, dt = 0.01, vorticity = math.atan2, density = math.pow })
    :initial()
end

local function volume()
  return neap.volume(neap.rand { 4, 4, 4, 3 })
end

local function squares(state)
  return (state.bodies.ball.position ^ 2):sum()
end

local SCENE = [[local neap = require "neap"
return neap.scene { params = { frames = 4, lift = 1 }, world = function(p)
  return neap.fluid { size = { 1, 1 }, cells = { 8, 8 }, dt = 0.1, buoyancy = { 0, p.lift }, density = math.pow }
end }]]

local scene_file = text_file("scene.lua", SCENE)
local mesh_file = text_file("mesh.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
local data_file = saved("data.h5", function(path)
  neap.record(scene_file(), { out = path, sequences = 3, vary = { lift = { 1, 2, 3 } } })
end)
local cache = saved("cache.#.vdb", function(pattern)
  for frame = 1, 3 do
    local grids =
      { { name = "density", volume = neap.volume(neap.rand { 4, 4, 4 }) }, { name = "vel", volume = volume() } }
    neap.vdb.write(pattern:gsub("#", frame), grids)
  end
end)

local function file_of(type_name, path)
  return saved(path, function()
    valid.make(type_name):save(path)
  end)
end

local model_file, emulator_file = file_of("neap.Model", "model.h5"), file_of("neap.Emulator", "emulator.h5")
local policy_file = file_of("neap.Policy", "policy.safetensors")
local weights_file = saved("weights.safetensors", function(path)
  neap.pytorch.export(neap.nn.linear(2, 2), (path:gsub("safetensors", "py")))
end)
local image_file = saved("image.png", function(path)
  neap.render(swirl(), { out = path, size = 32 })
end)

local function new_run()
  local definition, path = neap.experiment { params = { a = 1 }, run = print }, new_path()
  definition.source = { name = "misuse", path = "misuse.lua", text = "" }
  require("neap.native.system").make_folder(path)
  return require("neap.run.run").new(path, definition, { seed = 1, a = 1 })
end

-- stylua: ignore
local BY_TYPE = {
  any = constant(0.5), number = constant(0.5), integer = constant(2), boolean = constant(false), string = constant "a",
  table = constant {}, ["function"] = constant(math.abs), ["number[]"] = constant { 0.5, 0.5 },
  ["integer[]"] = constant { 2, 2 },
  ["neap.Tensor"] = function() return neap.rand { 2, 2 } end,
  ["neap.Field"] = function() return swirl().velocity end,
  ["neap.State"] = swirl,
  ["neap.Shape"] = ball,
  ["neap.Volume"] = volume,
  ["neap.Run"] = new_run,
  ["neap.Report"] = function() return new_run().report end,
  ["neap.Layer"] = function() return neap.nn.linear(2, 2) end,
  ["neap.World"] = function() return valid.make "neap.Mechanism" end,
  ["neap.System"] = function() return neap.dynamics.truck() end,
  ["neap.Policy"] = function() return valid.result "neap.control.policy" end,
  ["neap.Scene"] = function() return dofile(scene_file()) end,
  ["neap.Dataset"] = function() return neap.dataset(data_file()) end,
  ["neap.Model"] = once(function() return valid.result "neap.world_model.train" end),
  ["neap.Emulator"] = once(function() return valid.result "neap.emulate" end),
  ["neap.Evaluation"] = once(function() return valid.result "neap.world_model.evaluate" end),
}

-- For arguments and options of these names, whoever takes them.
-- stylua: ignore
local BY_NAME = {
  size = constant { 1, 1 }, cells = constant { 8, 8 }, dt = constant(0.01), spacing = constant(0.1), axis = constant(1),
  index = constant(1), first = constant(1), sequence = constant(1), frame = constant(1), last = constant(2),
  min = constant { 0, 0 }, from = constant { 0, 0 }, out = new_path,
  path = function() return new_path ".h5" end,
  parameters = function() return { neap.rand { 2, 2 } } end,
  fn = function() return function(x) return (x or neap.ones { 2 }):sum() end end,
}

local function on_field(...)
  return { neap.dataset(data_file()), "velocity", ... }
end

local function world_step(world)
  return { world, world:initial() }
end

local function optimizer_step(name)
  local x = neap.rand { 2 }
  local function loss()
    return (x ^ 2):sum()
  end
  return { neap.optim[name] { x }, loss }
end

local function make(type_name)
  return valid.make("neap." .. type_name)
end

local LINEAR = { model = "linear", modes = 2 }

-- Whole lists of arguments, a method's object first.
-- stylua: ignore
local BY_CALL = {
  ["dataset:cache"] = on_field, ["dataset:shape"] = on_field,
  ["dataset:read"] = function() return on_field(1) end,
  ["dataset:gather"] = function() return on_field({ 1, 2 }, { 2, 1 }) end,
  ["dataset:particles"] = function()
    local data = new_path ".h5"
    neap.record("dam", { out = data, sequences = 1, params = { frames = 1, cells = { 16, 8 } } })
    return { neap.dataset(data), 1, 1 }
  end,
  ["evaluation:figures"] = function() return { make "Evaluation", "model" } end,
  ["layer:load"] = function() return { make "Layer", { weight = make "Tensor", bias = neap.ones { 2 } } } end,
  ["lbfgs:step"] = function() return optimizer_step "lbfgs" end,
  ["optimizer:step"] = function() return optimizer_step "adam" end,
  ["neap.control.load"] = function() return { policy_file() } end,
  ["neap.control.minimize"] = function()
    local x = neap.rand { 2 }
    return { function() return (x ^ 2):sum() end, x, { simulations = 3 } }
  end,
  ["neap.control.task"] = function()
    local function observe(state) return state.bodies.ball.position end
    return { { world = make "Mechanism", steps = 2, cost = squares, observe = observe } }
  end,
  ["neap.dataset"] = function() return { data_file() } end,
  ["neap.dynamics.new"] = function()
    return { { state = { x = 1 }, dt = 0.1, derivative = function(state) return { x = -state.x } end } }
  end,
  ["neap.emulate"] = function()
    return { make "System", { samples = 40, length = 4, tests = 2, steps = 2, hidden = { 4 }, super_step = 2 } }
  end,
  ["neap.emulator"] = function() return { emulator_file() } end,
  ["neap.experiment"] = function() return { { run = print } } end,
  ["neap.grad"] = function() return { BY_NAME.fn(), make "Tensor" } end,
  ["neap.gradcheck"] = function() return { BY_NAME.fn(), make "Tensor" } end,
  ["neap.grid.add_buoyancy"] = function() return { swirl().velocity, swirl().density, { 0, 1 }, 0.1 } end,
  ["neap.grid.emit"] = function() return { swirl().density, ball(), 1 } end,
  ["neap.grid.field"] = function() return { swirl().density, 1 } end,
  ["neap.grid.gradient"] = function() return { swirl().density } end,
  ["neap.grid.match_vorticity"] = function() return { swirl().velocity, neap.grid.curl(swirl().velocity) } end,
  ["neap.load"] = function() return { data_file() } end,
  ["neap.mechanism"] = function()
    local function force(_, action) return action end
    return { { dt = 0.01, actions = 2, solids = { ball = { shape = ball(), density = 1, force = force } } } }
  end,
  ["neap.model"] = function() return { model_file() } end,
  ["neap.nn.gradient_loss"] = function() return { neap.rand { 1, 4, 4, 2 }, neap.rand { 1, 4, 4, 2 } } end,
  ["neap.nn.warp"] = function() return { neap.rand { 1, 4, 4, 2 }, neap.rand { 1, 4, 4, 2 } } end,
  ["neap.nn.unrolled"] = function() return { neap.nn.sequential { neap.nn.linear(4, 2) } } end,
  ["neap.param"] = function() return { { 1 } } end,
  ["neap.point_index"] = function() return { neap.rand { 9, 3 }, volume() } end,
  ["neap.pytorch.export"] = function() return { make "Layer", new_path ".py" } end,
  ["neap.pytorch.import"] = function() return { make "Layer", weights_file() } end,
  ["neap.read_image"] = function() return { image_file() } end,
  ["neap.render"] = function() return { swirl(), { size = 32 } } end,
  ["neap.show"] = function() return { swirl(), { size = 32 } } end,
  ["neap.retime"] = function() return { cache(), new_path ".#.vdb", { speed = 0.5, velocity_scale = 0.1 } } end,
  ["neap.save"] = function() return { new_path ".h5", { a = make "Tensor" } } end,
  ["neap.shape.mesh"] = function() return { mesh_file() } end,
  ["neap.shape.torus"] = function() return { { center = { 0, 0 }, radius = 1, tube_radius = 0.1 } } end,
  ["neap.sweep"] = function() return { scene_file(), { out = new_path(), vary = { lift = { 1 } }, jobs = 1 } } end,
  ["neap.threads"] = function() return { 1 } end,
  ["neap.vdb.read"] = function() return { (cache():gsub("#", 1)) } end,
  ["neap.volume"] = function() return { neap.rand { 4, 4, 4 } } end,
  ["neap.world_model.open_dataset"] = function() return { data_file() } end,
  ["neap.world_model.options"] = function() return { tree.merge(LINEAR) } end,
  ["neap.world_model.train"] = function() return { make "Dataset", tree.merge(LINEAR) } end,
  ["neap.world_model.size_training"] = function() return { make "Dataset", 0.01, tree.merge(LINEAR) } end,
  ["point_index:near"] = function() return { make "PointIndex", { 0, 0, 0 }, 1 } end,
  ["point_index:resample"] = function() return { make "PointIndex", neap.rand { 9, 3 } } end,
  ["policy:save"] = function() return { make "Policy", new_path ".safetensors" } end,
  ["report:image"] = function() return { make "Report", { file = "../" .. image_file() } } end,
  ["report:movie"] = function() return { make "Report", { panels = { { frames = neap.rand { 2, 4, 4 } } } } } end,
  ["run:remember"] = function() return { new_run(), "a", os.time } end,
  ["shape:rotate"] = function() return { ball(), { angle = 1 } } end,
  ["shape:translate"] = function() return { ball(), { 1, 1 } } end,
  ["state:with"] = function()
    return { swirl(), { velocity = swirl().velocity, density = neap.ones { 8, 8 }, time = 1 } }
  end,
  ["stepper:back"] = function() return { make("Stepper"):step() } end,
  ["stepper:set"] = function() return { make "Stepper", { lift = 2, frames = 3 } } end,
  ["system:rollout"] = function() return { make "System", make("System"):initial(), 2 } end,
  ["system:state"] = function() return { make "System", make("System"):vector(make("System"):initial()) } end,
  ["system:vector"] = function() return world_step(make "System") end,
  ["task:optimize"] = function() return { make "Task", { actions = neap.zeros { 2, 2 }, simulations = 3 } } end,
  ["tensor:item"] = function() return { neap.ones {} } end,
  ["tensor:reshape"] = function() return { make "Tensor", { 4 } } end,
  ["volume:points"] = function() return { volume() } end,
}

-- The first name that returns an object of a class.
local function maker_of(type_name)
  for _, name in ipairs(tree.keys(reference.named)) do
    local entry = reference.named[name]
    if entry.kind == "function" and entry.returns[1] and entry.returns[1].type == type_name then
      return name
    end
  end
end

local function is_required(slot)
  return not slot.type:find "%?$" and not slot.type:find "|nil$"
end

-- A plain table of a type, with what it cannot do without. Nothing, if the type allows none.
function valid.table(type)
  local fields, inner = types.fields(type, reference.types), types.inside(type, 1, reference.types)
  if #fields > 0 then
    local made = {}
    for _, field in ipairs(fields) do
      made[field.name] = is_required(field) and valid.make(field.type, field.name) or nil
    end
    return made
  elseif inner and type:find "^%(?table<string" then
    return { a = valid.make(inner) }
  end
  return inner and { valid.make(inner), valid.make(inner) }
end

-- A value of a type, for an argument or option of that name.
function valid.make(type, name)
  if BY_NAME[name] then
    return BY_NAME[name]()
  end
  local first = types.alternatives(type, reference.types)[1]
  local class = reference.types[first]
  if BY_TYPE[first] then
    return BY_TYPE[first]()
  elseif class and next(class.methods) and maker_of(first) then
    return valid.result(maker_of(first))
  end
  return first:find "^fun%(" and math.abs or first:match '^"(.*)"$' or valid.table(first)
end

local function class_of(name)
  return reference.named[name:match "^(.*):"]
end

-- The types of a name's arguments, a method's object first.
function valid.slots(name)
  local slots = { unpack(reference.named[name].params) }
  if class_of(name) then
    table.insert(slots, 1, { name = "self", type = class_of(name).type.name })
  end
  return slots
end

function valid.arguments(name)
  if BY_CALL[name] then
    return BY_CALL[name]()
  end
  local arguments = {}
  for i, slot in ipairs(valid.slots(name)) do
    if slot.name == "state" and class_of(name) then
      arguments[i] = arguments[1]:initial()
    elseif is_required(slot) then
      arguments[i] = valid.make(slot.type, slot.name)
    end
  end
  local options = not class_of(name) and arguments[1]
  if type(options) == "table" and not getmetatable(options) then
    for _, field in ipairs(types.fields(valid.slots(name)[1].type, reference.types)) do
      options.fill = field.name == "fill" and { ball() } or options.fill
    end
  end
  return arguments
end

-- The function of a name, given valid arguments for it.
function valid.callee(name, arguments)
  if class_of(name) then
    return arguments[1][reference.named[name].key]
  end
  local value = neap
  for key in name:gmatch "%.([%w_]+)" do
    value = value[key]
  end
  return value
end

function valid.result(name)
  local arguments = valid.arguments(name)
  return (valid.callee(name, arguments)(unpack(arguments, 1, #valid.slots(name))))
end

return valid
