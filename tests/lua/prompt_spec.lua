local Workspace = require "workspace"
local neap = require "neap"
local reference = require "neap.reference"
local support = require "support"
local tree = require "neap.tree"
local types = require "neap.reference.types"

-- Runs code with `session`, in a process of its own, since a session turns the compiler off.
local function with_session(code)
  local space = Workspace.new { ["a.lua"] = 'local session = require("neap.prompt.session").new()\n' .. code }
  return (space:run "neap a.lua")
end

describe("a session", function()
  it("keeps outermost locals, and gives the value of a last expression", function()
    local cells = {
      { "local a, b = 1, 2 local c", "" },
      { "local function f() local a = 10 return a + b end\nf(), a, c", "12\t1\tnil" },
      { "do local hidden = 1 end; hidden", "nil" },
      { "x = 5\n-1", "" },
      { "x -- ; a", "4" },
      { "x; -- quietly", "" },
      { "-- only a comment", "" },
      { "--[[ one ]] x --[[ two ]]", "4" },
      { "s = [[\nlocal x\n]] -- local\n#s", "8" },
      { "local type, error = 'a', 0.5; table = 3\nneap.nn.linear(1, 2), type", "linear(1, 2)  4 parameters\ta" },
      { "#s", "8" },
      { "# is local\nlocal d = 6", "" },
      { "\239\187\191local e = 7", "" },
      { "-- to a carriage return\rlocal g = 8", "" },
      { "d, e, g", "6\t7\t8" },
      { "for i = 1, 2 do\n  math.abs(i)\nend", "" },
    }
    local code, expected = "", ""
    for _, cell in ipairs(cells) do
      code = code
        .. ("print(require('neap.prompt.display').values(assert(session:compile(%q, 'c'))()))\n"):format(cell[1])
      expected = expected .. cell[2] .. "\n"
    end
    assert.equal(expected, with_session(code))
  end)

  it("completes names, option keys at any depth, and choices", function()
    local code = [[
      world = neap.fluid { size = { 1, 1 }, cells = { 8, 8 }, dt = 1, density = 1 }
      state, net, user = world:initial(), neap.nn.linear(1, 1), { alpha = 1, ["not a name"] = 2 }
    ]]
    local expected = ""
    for _, case in ipairs {
      { "wor", "world" },
      { "x = neap.optim.ad", "adam adamw" },
      { "world:", "initial step with" },
      { "state.v", "velocity vorticity" },
      { "state.density:", "tensor" },
      { "net.weight:arg", "argmax argmin" },
      { "user.", "alpha" },
      { "neap.fluid { viscosity = 1,\n v", "velocity vorticity" },
      { "neap.fluid { boundary = { left = { ", "inflow profile wall" },
      { "neap.fluid { solids = { disc = { s", "shape" },
      { "neap.fluid { sources = { { shape = neap.shape.sphere { center = { 1, 2 }, ", "radius" },
      { "neap.fluid { method = 'f", "finite_volume flow_map" },
      { "neap.fluid { dt = wor", "world" },
      { "neap.nn.conv2d(f(1, 2), 3, { st", "stride" },
      { "show(state, { str", "streamlines" },
      { "neap.render(state, { colours = 'o", "ocean" },
      { "os.exit(3).", "" },
      { "-- wor", "" },
      { "}) 'wor", "" },
    } do
      code = code .. ("print(table.concat(require('neap.prompt.complete').words(session, %q), ' '))\n"):format(case[1])
      expected = expected .. case[2] .. "\n"
    end
    assert.equal(expected, with_session(code))
  end)

  it("loads a module again whose loading failed, and shares its locals with a breakpoint", function()
    local space = Workspace.new {
      input = [[
        package.loaded["neap.tree"].merge, merge = error, package.loaded["neap.tree"].merge
        neap.optim
        package.loaded["neap.tree"].merge = merge
        local rate = type(neap.optim.adam)
        neap.breakpoint()
        rate
        quit
        help]],
    }
    assert.truthy(space:run("neap < input"):find "^function\nType Lua")
  end)

  it("prints worlds and states, and draws where there is no terminal", function()
    local space = Workspace.new {
      input = [[
        w = neap.fluid { size = { 2, 1 }, cells = { 8, 4 }, dt = 0.5,
          density = function(x) return x < 1 and 1 or 0 end }
        w
        w:initial()
        show(w:initial().density)
        t = {}; t.t = t; t]],
    }
    local output = space:run "neap < input"
    support.contains(output, "fluid of 8x4 cells of 0.25 m, dt 0.5 s")
    support.contains(output, "  density = field 4x8 on cells of 0.25 m, from 0 to 1, mean 0.5,\n")
    assert.truthy(output:find "\n@@@@[^\n]*    \n0 to 1\n{ t = { t = { t = { ... } } } }", output)
  end)
end)

describe("the notebook's kernel", function()
  local connection = '{ "ip": "k", "transport": "ipc", "key": "a", "shell_port": 1, "control_port": 2, '
    .. '"stdin_port": 3, "iopub_port": 4, "hb_port": 5 }'

  it("ends with its launcher, unless that is on another machine", function()
    local space = Workspace.new { ["k.json"] = connection }
    space:run("JPY_PARENT_PID=4194304 timeout 0.5 neap kernel serve k.json", 124)
    space:run(
      [[rm k-5; (until [ -e k-5 ]; do sleep 0.02; done) & JPY_PARENT_PID=$! timeout 20 neap kernel serve k.json]],
      1
    )
  end)
end)

describe("the reference", function()
  it("describes every public name", function()
    local bare = {}
    for _, name in ipairs(tree.keys(reference.get().named)) do
      bare[#bare + 1] = reference.get().named[name].about == "" and name or nil
    end
    assert(
      #bare == 0,
      "write a --- comment above each of these, and run scripts/reference: " .. table.concat(bare, ", ")
    )
    local scalar = neap.zeros {}
    for name in pairs(select(2, debug.getupvalue(debug.getmetatable(scalar).__index, 1))) do
      assert.equal("tensor:" .. name, (reference.find(scalar[name]) or {}).name)
    end
  end)

  it("is what docs/reference.md holds", function()
    local is_current = support.read "docs/reference.md" == require "neap.reference.markdown"() .. "\n"
    assert(is_current, "docs/reference.md is out of date: run scripts/reference")
  end)

  it("lists the options that functions take", function()
    local checked = 0
    for value, entry in pairs(reference.get().valued) do
      local first = entry.kind == "function" and entry.params[1]
      local fields = first and types.fields(first.type, reference.types()) or {}
      local known = #fields > 0 and tostring(select(2, pcall(value, { ["?"] = 1 }))):match "%(known: (.*)%)"
      if known then
        local names = {}
        for _, field in ipairs(fields) do
          names[field.name] = true
        end
        assert.equal(known, table.concat(tree.keys(names), ", "), entry.name .. ": its comment lists other options")
        checked = checked + 1
      end
    end
    assert.is_true(checked >= 10)
  end)

  it("answers help() by value and by name, and gives definitions that load", function()
    local space = Workspace.new { ["mine.lua"] = "---Doubles.\nfunction twice(x) return 2 * x end" }
    support.contains(space:run "neap -e 'neap.help(neap.optim.adam)'", "neap.optim.adam(parameters, settings)\n\nAdam.")
    support.contains(space:run "neap -e 'neap.help(neap.nn.relu().eval)'", "layer:eval()")
    support.contains(space:run "echo 'help(twice)' | neap mine.lua -i", "Doubles.")
    support.contains(space:run "neap help tensor:sum", "The sum")
    space:fails("neap help fliud", 2, "did you mean 'fluid'")
    local defined = assert(load((space:run "neap help --definitions")))()
    assert.same(tree.keys(tree.merge(neap, { version = false })), tree.keys(tree.merge(defined, { version = false })))
  end)
end)
