-- What the Lua tests share.

local neap = require "neap"
local tree = require "neap.tree"

local support = {}

---The options that choose each way of solving a flow.
support.METHODS = {
  velocity = {},
  reflection = { advection = "reflection" },
  vorticity = { method = "vorticity" },
  flow_map = { method = "flow_map" },
  finite_volume = { method = "finite_volume" },
}

function support.quote(word)
  return "'" .. tostring(word):gsub("'", [['\'']]) .. "'"
end

function support.read(path)
  local file = assert(io.open(path, "rb"))
  local text = file:read "*a"
  file:close()
  return text
end

function support.write(path, text)
  local file = assert(io.open(path, "wb"))
  assert(file:write(text))
  file:close()
  return path
end

-- Runs a line of shell, and gives its exit status, standard output and standard error.
function support.shell(command)
  local error_path = os.tmpname()
  local pipe = assert(io.popen(('( %s\n) 2>%s </dev/null; printf "\\n%%d" $?'):format(command, error_path)))
  local output, status = pipe:read("*a"):match "^(.*)\n(%d+)$"
  pipe:close()
  local error_output = support.read(error_path)
  os.remove(error_path)
  return tonumber(status), output, error_output
end

local function first_line(command)
  return select(2, support.shell(command)):match "[^\n]*"
end

-- The full path of the program that runs the tests.
support.program = first_line "readlink /proc/$PPID/exe"

-- Runs the program in a folder with a list of arguments, and gives what `shell` does.
function support.neap(folder, arguments)
  local words = { "cd", support.quote(folder), "&&", support.quote(support.program) }
  for _, argument in ipairs(arguments) do
    words[#words + 1] = support.quote(argument)
  end
  return support.shell(table.concat(words, " "))
end

-- The state after some steps of a world.
function support.run(world, steps, state)
  state = state or world:initial()
  for _ = 1, steps do
    state = world:step(state)
  end
  return state
end

-- What a function returns on so many threads.
function support.on_threads(count, fn, ...)
  local before = neap.threads()
  neap.threads(count)
  local ok, result = pcall(fn, ...)
  neap.threads(before)
  if not ok then
    error(result, 0)
  end
  return result
end

-- Asserts that a fresh copy of a world of particles, on more threads, goes on from a state as the world itself does.
function support.same_bits_from_any_state(world)
  local middle = support.run(world, 2)
  local last = support.on_threads(1, support.run, world, 2, middle)
  local again = support.on_threads(3, support.run, world:with {}, 2, middle)
  assert(last.particles.position:equals(again.particles.position))
end

-- A column of a state's particles, in the order of their ids, which must count from 1.
function support.by_id(state, column)
  local ids = { id = require("neap.native.particles").count_from(1, #state.particles.id) }
  return state.particles[column]:take(1, (select(2, require("neap.particles").pair(ids, state.particles))))
end

function support.largest(values)
  return values:abs():max():item()
end

local folders = {}

-- A new empty folder, which is removed when the tests end.
function support.folder()
  folders[#folders + 1] = first_line "mktemp -d"
  return folders[#folders]
end

require("busted").subscribe({ "exit" }, function()
  for _, folder in ipairs(folders) do
    support.shell("rm -rf " .. support.quote(folder))
  end
  return nil, true
end)

-- The full path of one of the files that other people made, if they lie beside the project or above it.
function support.shared(name)
  local path = first_line(("realpath -qe ../shared/%s ../../shared/%s"):format(name, name))
  return path ~= "" and path or nil
end

-- Busted's `it` where there is an OpenCL device, and else its `pending`: support.on_gpu(it, pending)("...", test).
function support.on_gpu(it, pending)
  return require("neap.native.gpu").devices() and it or pending
end

function support.contains(text, part)
  assert(tostring(text):find(part, 1, true), ("%q lacks %q"):format(tostring(text), part))
end

-- Asserts that a function raises an error with this text in it, and returns the whole message.
function support.raises(part, fn, ...)
  local ok, message = pcall(fn, ...)
  assert(not ok, ("no error was raised, where one with %q was expected"):format(part))
  support.contains(message, part)
  return tostring(message)
end

-- Asserts equal shapes, and that no element differs by more than the tolerance. Takes tensors, lists and numbers.
function support.close(actual, expected, tolerance)
  actual, expected = neap.tensor(actual), neap.tensor(expected)
  local has, needs = table.concat(actual:shape(), "x"), table.concat(expected:shape(), "x")
  assert(has == needs, ("the shape is %s, not %s"):format(has, needs))
  local difference = actual:size() == 0 and 0 or (actual - expected):abs():max():item()
  if difference ~= difference or difference > (tolerance or 1e-6) then
    error(("off by %g:\n%s\nexpected:\n%s"):format(difference, tostring(actual), tostring(expected)), 2)
  end
end

-- Checks the gradient of a tensor-valued function, for each input and along random directions, against central
-- differences. The function's outputs are weighted at random, so that no error can cancel in a sum.
function support.check_gradient(fn, inputs, settings)
  local step, tolerance = settings and settings.step or 1e-2, settings and settings.tolerance or 2e-3
  local weights = neap.randn(fn(unpack(inputs)):shape())
  local function value(...)
    return (fn(...) * weights):sum()
  end
  local gradients = { select(2, neap.grad(value, unpack(inputs))) }
  for i, input in ipairs(inputs) do
    local scale = (gradients[i] ^ 2):sum():sqrt():item()
    assert(scale > 0, ("input %d has no gradient"):format(i))
    for _ = 1, 3 do
      local direction = neap.rand(input:shape()) * 2 - 1
      local function moved(by)
        local arguments = { unpack(inputs) }
        arguments[i] = input + direction * by
        return fn(unpack(arguments))
      end
      local measured = ((moved(step) - moved(-step)) * weights):sum():item() / (2 * step)
      local claimed = (gradients[i] * direction):sum():item()
      assert(
        math.abs(measured - claimed) <= tolerance * scale,
        ("input %d: the tape gives %g, and differences give %g"):format(i, claimed, measured)
      )
    end
  end
end

function support.same_tensors(expected, found)
  expected, found = tree.flatten(expected), tree.flatten(found)
  local wanted, present = table.concat(tree.keys(expected), ", "), table.concat(tree.keys(found), ", ")
  assert(wanted == present, ("expected the tensors %s, but found %s"):format(wanted, present))
  for name, values in pairs(expected) do
    assert(values:equals(found[name]), name)
  end
end

function support.has_bfloat16()
  local file = assert(io.open "/proc/cpuinfo")
  local flags = file:read "*a"
  file:close()
  return require("neap.native.host").isa == "avx512" and flags:find "avx512_bf16" ~= nil
end

return support
