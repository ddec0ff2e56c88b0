local neap = require "neap"
local params = require "neap.params"
local support = require "support"

describe("parameters", function()
  it("read lists and ranges by their type", function()
    assert.same({ 0.5, -1, 0, 1, 1e-3 }, neap.param({ 1 }):parse_list "0.5,-1..1,1e-3")
    assert.same({ "../a,b", "1..3" }, neap.param({ type = "path" }):parse_list [[../a\,b,1..3]])
    assert.same({ { 4, 3 }, { 8, 6 } }, neap.param({ { 1, 1 } }):parse_list "4x3,8x6")
    assert.same({ true, false }, neap.param({ true }):parse_list "yes,0")
    assert.equal(math.huge, neap.param({ 1 }):parse "inf")
  end)

  it("say what is wrong with a word", function()
    local function fault(declaration, word)
      return select(2, neap.param(declaration):parse_list(word))
    end
    assert.equal("must be a whole number, but is 1.5", fault({ type = "integer" }, "1.5"))
    assert.equal("must be at most 4, but is 2x5", fault({ type = "vector", max = 4 }, "2x5"))
    assert.equal("must be a number, but is ''", fault({ 1 }, "1,"))
    assert.equal("must be a number, but is '64x48'", fault({ 1 }, "64x48"))
    assert.equal("has the empty range 5..1", fault({ 1 }, "5..1"))
    assert.equal("has more than 100000 values", fault({ 1 }, "1..99999999999999"))
    support.contains(fault({ { 1, 2 } }, "4x"), "a vector such as")
    support.contains(fault({ true }, "maybe"), "true or false")
  end)

  it("refuse wrong declarations", function()
    support.raises("needs a default or a type", neap.param, { help = "x" })
    support.raises("the default cannot be 'c'", neap.param, { "c", choices = { "a", "b" } })
    support.raises("did you mean 'choices'", neap.param, { 1, choises = { 1 } })
    support.raises("cannot be called 'version'", neap.experiment, { params = { version = 1 }, run = print })
    support.raises("'seed': the default must be a whole", neap.experiment, { params = { seed = 0.5 }, run = print })
    support.raises("the option 'world' is missing", neap.scene, {})
  end)

  it("are nil when optional, and an error when misspelt", function()
    local p =
      params.resolve("test", neap.experiment({ params = { data = neap.param { type = "path" } }, run = print }).params)
    assert.same({ 1 }, { p.seed, p.data })
    support.raises("did you mean 'data'", function()
      return p.date
    end)
  end)

  it("reach scene:world, which seeds the world but does not restart the caller's numbers", function()
    local scene = neap.scene {
      params = { re = 100 },
      world = function(p)
        return { re = p.re, drawn = math.random() }
      end,
    }
    local first, after_first = scene:world(), math.random()
    local second, after_second = scene:world { re = 5 }, math.random()
    assert.same({ 100, 5, first.drawn }, { first.re, second.re, second.drawn })
    assert.are_not.equal(after_first, after_second)
    assert.are_not.equal(first.drawn, scene:world({ seed = 2 }).drawn)
    assert.is_true(neap.is_tensor(scene:world({ re = neap.tensor(3) }).re))
    support.raises("'re' must be a number", scene.world, scene, { re = "x" })
    support.raises("unknown parameter 'ree'", scene.world, scene, { ree = 1 })
  end)
end)
