-- Installs the build to a prefix, moves that, and uses it with no checkout.
local Workspace = require "workspace"
local commands = require "neap.commands"
local script = require "neap.script"
local support = require "support"

local build = support.program:match "(.*)/"

describe("an installed Neap", function()
  local space

  local function run(line)
    return (space:run('PATH="$PWD/a prefix/bin:$PATH" && ' .. line))
  end

  local function build_example(name)
    local line = 'cmake -G Ninja -S "a prefix/share/doc/neap/examples/%s" -B %s -DCMAKE_PREFIX_PATH="$PWD/a prefix"'
    run(line:format(name, name) .. " && cmake --build " .. name)
  end

  setup(function()
    space = Workspace.new()
    -- By components, which leaves the manifest of a real installation alone.
    for _, component in ipairs { "program", "library" } do
      space:run(("cmake --install %s --component %s --prefix first"):format(support.quote(build), component))
    end
    space:run "mv first 'a prefix'"
  end)

  it("runs bundled scenes, and loads its parts from the prefix", function()
    assert.equal("neap " .. require("neap").version .. "\n", run "neap --version")
    run "neap plume cells=16x24 frames=2 --out plume"
    local code = [[for _, part in ipairs { "editor", "jupyter" } do require("neap.native.host").extension(part) end
      neap.vdb.write("a.vdb", { { name = "density", volume = neap.volume(neap.ones { 2, 2, 2 }) } })
      io.write(io.open("/proc/self/maps"):read "*a")]]
    local maps = run("neap -e " .. support.quote(code))
    for _, part in ipairs { "editor", "environment", "jupyter", "vdb" } do
      support.contains(maps, ("/a prefix/lib/neap/libneap_%s.so"):format(part))
    end
    support.contains(maps, "openblas-openmp")
    assert.is_nil(maps:find(build, 1, true))
  end)

  it("has a manual page with every command, flag and bundled script", function()
    local page = space:read("a prefix/share/man/man1/neap.1"):gsub("\\%-", "-"):gsub("\\&", "")
    for _, form in ipairs(commands.forms()) do
      support.contains(page, "\\fB" .. form.usage .. "\\fR")
      for _, flag in ipairs(form.flags or {}) do
        support.contains(page, "\\fB" .. flag[1])
      end
    end
    for name in pairs(script.bundled()) do
      support.contains(page, "\\fB" .. name .. "\\fR")
    end
    assert.is_nil(page:find "[\128-\255]")
  end)

  it("completes commands, flags, scripts, parameters and choices", function()
    space:write("karma.lua", "")
    local lines, expected = { "source 'a prefix/share/bash-completion/completions/neap'" }, ""
    for _, case in ipairs {
      { "neap karm", "karman karma.lua" },
      { "neap reti", "retime" },
      { "neap new ", "scene experiment" },
      { "neap retime a b --sp", "--speed" },
      { "neap karma.lua --res", "--resume" },
      { "neap karman fr", "frames=" },
      { "neap world_model model=g", "generator grid" },
      { "neap karman --out ", "" },
      { "neap dataset karm", "karman karma.lua" },
      { "neap sweep karman re=1,2 se", "seed=" },
      { "neap info ", "" },
    } do
      local line = 'COMP_LINE=%s COMP_POINT=%d _neap; echo "${COMPREPLY[*]}"'
      lines[#lines + 1] = line:format(support.quote(case[1]), #case[1])
      expected = expected .. case[2] .. "\n"
    end
    space:write("complete.sh", table.concat(lines, "\n"))
    assert.equal(expected, run "bash complete.sh")
  end)

  it("has headers that stand alone", function()
    local line = [[flags=$(pkg-config --cflags luajit)
      for header in $(cd "a prefix/include" && find neap -name '*.h'); do
      echo "#include <$header>" | cc -std=c11 -fsyntax-only -I "a prefix/include" $flags -x c - &&
      echo "$header" || exit 1; done]]
    support.contains(run(line), "neap/core/tensor.h\n")
  end)

  it("links a program in C, whose eddy decays as it should", function()
    build_example "program"
    assert.near(math.exp(-0.2), tonumber(run("program/eddy"):match "speed (%S+),"), 0.005)
  end)

  it("loads a stage in C, which has the exact solution and its gradient", function()
    build_example "stage"
    space:write(
      "check.lua",
      [[local neap, react = require "neap", require "react"
      local state = neap.fluid({ size = { 1, 1 }, cells = { 8, 8 }, dt = 1 }):initial()
      local value, slope = neap.grad(function(x)
        return react(neap.grid.field(state.density, x), 2, 0.5):tensor():mean()
      end, neap.ones { 8, 8 } * 0.25)
      print(value:item(), slope:sum():item())
      print(select(2, pcall(react, state.velocity, 1, 1)))
      print(select(2, pcall(react, {}, 1, 1)))]]
    )
    local output = run "LUA_CPATH='stage/?.so' neap check.lua"
    local value, slope = output:match "^(%S+)\t(%S+)"
    local e = math.exp(1)
    assert.near(e / (e + 3), tonumber(value), 1e-6)
    assert.near(16 * e / (e + 3) ^ 2, tonumber(slope), 1e-6)
    support.contains(output, "check.lua:7: react: the field must be a scalar")
    support.contains(output, "check.lua:8: react: the field: it must be a field")
    run "cd stage && neap ../a*/share/doc/neap/examples/stage/front.lua frames=3"
  end)
end)

describe("scripts/setup", function()
  it("lists what is missing on a system without apt", function()
    local space = Workspace.new()
    space:run "mkdir bin && for tool in dirname pkg-config; do ln -s $(command -v $tool) bin; done"
    local line = "PATH=%s /bin/bash -c 'source scripts/common.sh && install_build_packages'"
    local status, _, said = support.shell(line:format(support.quote(space:path "bin")))
    assert.equal(0, status)
    support.contains(said, "\n  Ninja (in Debian: ninja-build)\n")
    assert.is_nil(said:find "LuaJIT")
  end)
end)
