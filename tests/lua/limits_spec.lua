-- One past a limit of docs/limits.md is refused, by an error that names it.
local Workspace = require "workspace"
local neap = require "neap"
local support = require "support"

local function ball()
  return neap.shape.sphere { center = { 0.5, 0.5 }, radius = 0.1 }
end

local function nest(depth)
  return neap.grad(function(x)
    return depth > 1 and nest(depth - 1) + x or x
  end, neap.ones {})
end

describe("past its limit,", function()
  it("a size is refused in Lua", function()
    support.raises("the most is 8", neap.zeros, { 1, 1, 1, 1, 1, 1, 1, 1, 1 })
    support.raises("2^48", neap.zeros, { 2 ^ 24, 2 ^ 24 + 1 })
    support.raises("at most 32 deep", nest, 33)
    support.raises("from 1 to 256", neap.threads, 257)
    support.raises("65536", neap.fluid, { size = { 65537, 4 }, cells = { 65537, 4 }, dt = 1 })
    support.raises("8000000", neap.emulate, neap.dynamics.truck(), { samples = 8e6 + 1 })
    support.raises("8192", neap.render, neap.ones { 4, 4 }, { size = 8193 })
    support.raises("200 deep", function()
      local shape = ball()
      for _ = 1, 201 do
        shape = ball():difference(shape)
      end
      shape:bounds()
    end)
    local solids = {}
    for i = 1, 1001 do
      solids["ball" .. i] = { shape = ball() }
    end
    support.raises("1000", function()
      neap.fluid({ size = { 1, 1 }, cells = { 8, 8 }, dt = 1, solids = solids }):initial()
    end)
  end)

  it("a job is refused before it makes anything", function()
    local space = Workspace.new()
    space:fails("neap info $(seq 7000)", 2, "at most 7000 words")
    space:fails("neap plume frames=10000001", 2, "at most 10000000")
    space:fails("neap dataset plume --sequences 1000001 --out d.h5", 2, "1000000")
    space:fails("neap sweep plume seed=1..100001 --out s", 2, "100000")
    space:fails("neap sweep plume seed=1..1000 frames=1..101 --out s", 2, "100000")
    assert.same({}, space:list ".")
  end)
end)
