-- Calls every public function and method wrongly, in the working folder: neap run.lua SEED SHARE [PATTERN]
--
-- A case is a valid call with one argument, or one option at any depth, replaced by a wrong value. Whatever it returns
-- is then used. Each place gets SHARE values, drawn by the seed. A case must end in an error or a result, and one that
-- asks for long work must stop at Ctrl-C. The file `case` names the one in hand, and `faults` lists those that failed.
-- A run with all the values also lists errors that do not name their cause.

package.path = arg[0]:gsub("misuse/run.lua$", "?.lua;") .. package.path
jit.off() -- Ctrl-C cannot stop a compiled loop

local class_of = require("neap.reference").class_of
local ffi = require "ffi"
local host = require "neap.native.host"
local neap = require "neap"
local random = require "neap.native.random"
local reference = require("neap.reference").get()
local tree = require "neap.tree"
local types = require "neap.reference.types"
local valid = require "misuse.valid"
local wrong = require "misuse.wrong"

local seed, share, pattern = tonumber(arg[1]), tonumber(arg[2]), arg[3] or ""

local MAX_DEPTH = 4

-- Seconds of the processor before Ctrl-C. The second Ctrl-C, which ends the process, follows after PATIENCE.
local SLOW, QUICK, PATIENCE = 0.05, 5, 5

ffi.cdef [[
  int timer_create(int clock, int *event, void **timer);
  int timer_settime(void *timer, int flags, const long *times, void *old);
]]

-- Returns a function that sets an alarm on a clock, or with 0 clears it.
local function new_alarm(clock, signal)
  local timer = ffi.new "void *[1]"
  assert(ffi.C.timer_create(clock, ffi.new("int[16]", 0, 0, signal), timer) == 0)
  return function(seconds)
    ffi.C.timer_settime(timer[0], 0, ffi.new("long[4]", PATIENCE, 0, math.floor(seconds), seconds % 1 * 1e9), nil)
  end
end

local MONOTONIC, PROCESS_TIME, SIGINT, SIGALRM = 1, 2, 2, 14
local interrupt_after, die_after = new_alarm(PROCESS_TIME, SIGINT), new_alarm(MONOTONIC, SIGALRM)

-- Adds the places inside a value of a type. A place is a list of steps, each a key and the type that is found there.
local function add_places(places, path, type)
  places[#places + 1] = path
  local function descend(key, inner)
    local longer = { unpack(path) }
    longer[#longer + 1] = { key = key, type = inner }
    add_places(places, longer, inner)
  end
  if #path < MAX_DEPTH and not type:find "^neap%.World" then
    local seen, fields = {}, types.fields(type, reference.types)
    for _, field in ipairs(fields) do
      if not seen[field.name] then
        seen[field.name] = true
        descend(field.name, field.type)
      end
    end
    local inner = types.inside(type, 1, reference.types)
    if inner then
      descend(type:find "^%(?table<string" and "a" or 1, inner)
    end
  end
end

-- Adds the keys of a valid table whose type does not list them.
local function add_keys(places, path, value)
  for _, key in ipairs(type(value) == "table" and not getmetatable(value) and tree.keys(value) or {}) do
    places[#places + 1] = { path[1], { key = key, type = "any" } }
  end
end

local function places_of(name)
  local places, arguments = {}, valid.arguments(name)
  for i, slot in ipairs(valid.slots(name)) do
    local path, before = { { key = i, type = slot.type, name = slot.name } }, #places
    add_places(places, path, slot.type)
    add_keys(places, path, #places == before + 1 and arguments[i])
  end
  return places
end

local function plant(holder, place, value)
  for i = 1, #place - 1 do
    local key, inner = place[i].key, holder[place[i].key]
    inner = type(inner) == "table" and not getmetatable(inner) and inner or valid.table(place[i].type) or {}
    holder[key], holder = inner, inner
  end
  holder[place[#place].key] = value
end

local function describe(name, place, value)
  local keys = {}
  for i, step in ipairs(place) do
    keys[i] = step.name or step.key
  end
  return ("%s with %s = %s"):format(name, table.concat(keys, "."), value.name)
end

-- Much is checked, or first touched, only when a result is put to work.
local function use(result)
  local class = class_of(result)
  local kind = class and class.name
  tostring(result)
  if kind == "layer" then
    pcall(result, neap.ones { 2, 2 })
    pcall(result, neap.ones { 2, 2, 2, 2, 2 })
    result(neap.ones { 2, 4, 4, 2 })
  elseif kind == "shape" then
    neap.grid.emit(valid.make("neap.State").density, result, 1)
  elseif kind == "volume" then
    result:summary()
  elseif kind == "task" then
    result:rollout()
  elseif kind == "optimizer" or kind == "lbfgs" then
    result:step(valid.make("function", "fn"))
  elseif class and class.type.methods.initial then
    result:step(result:initial())
  end
end

local function attempt(callee, arguments, count, seconds)
  interrupt_after(seconds)
  local ok, problem = pcall(function()
    use((callee(unpack(arguments, 1, count))))
  end)
  interrupt_after(0)
  return ok, problem
end

local case_file, faults = assert(io.open("case", "w")), assert(io.open("faults", "a"))
faults:setvbuf "line"

local function announce(words)
  die_after(120)
  case_file:seek "set"
  case_file:write(words, "\n")
  case_file:flush()
end

-- Lua's own complaint about a line of the library, where a message should name the cause. A wrong object before the
-- colon gets no more than that, and nor does a function of the user's that fails.
local function is_vague(problem, place)
  local is_self = #place == 1 and place[1].name == "self"
  return not is_self and problem:find "^%[neap%]" and not problem:find "^%[neap%]/errors.lua:%d+: [^a]"
end

local function run_case(name, place, value, words)
  local arguments = valid.arguments(name)
  local callee = valid.callee(name, arguments)
  plant(arguments, place, value.make())
  -- Ctrl-C may also come just after the call.
  local _, ok, problem = pcall(attempt, callee, arguments, #valid.slots(name), value.slow and SLOW or QUICK)
  interrupt_after(0)
  if host.interrupted() and not value.slow then
    faults:write(words, ": it hangs\n")
  elseif not ok and share >= #wrong and is_vague(tostring(problem), place) then
    faults:write(words, ": ", tostring(problem), "\n")
  end
  host.clear_interrupt()
  host.defer_interrupts(false)
  neap.threads(1)
  neap.trap_nan(false)
end

local function draw(name, place)
  local order, count = { unpack(wrong) }, math.min(share, #wrong)
  for i = 1, count do
    local pick = i + random.hash(seed, name, place, i) % (#order - i + 1)
    order[i], order[pick] = order[pick], order[i]
  end
  return { unpack(order, 1, count) }
end

local called = 0
for _, name in ipairs(tree.keys(reference.named)) do
  local kind = reference.named[name].kind
  if (kind == "function" or kind == "method") and name:find(pattern) then
    announce(name .. ", whose valid arguments tests/lua/misuse/valid.lua makes")
    for i, place in ipairs(places_of(name)) do
      for _, value in ipairs(draw(name, i)) do
        local words = describe(name, place, value)
        announce(words)
        neap.seed(seed)
        run_case(name, place, value, words)
        called = called + 1
      end
    end
  end
end
announce(called)
