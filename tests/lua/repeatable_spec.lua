local neap = require "neap"

describe("a spec", function()
  for i = 1, 2 do
    it("starts from the seed 0 in test " .. i, function()
      local drawn = { neap.rand({ 1 })[1], math.random() }
      neap.seed(0)
      assert.same({ neap.rand({ 1 })[1], math.random() }, drawn)
    end)
  end

  it("goes through a table in the order of its keys", function()
    local seen = ""
    for key in pairs { h = 1, g = 1, f = 1, e = 1, d = 1, c = 1, b = 1, a = 1 } do
      seen = seen .. key
    end
    assert.equal("abcdefgh", seen)
  end)
end)
