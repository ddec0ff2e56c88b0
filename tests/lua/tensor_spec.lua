local neap = require "neap"
local support = require "support"

local close, raises, tensor = support.close, support.raises, neap.tensor

describe("a tensor", function()
  it("comes from numbers, lists and tensors, and goes back", function()
    local t = tensor { { 1, 2, 3 }, { 4, 5, 6 } }
    assert.same({ 2, 3 }, t:shape())
    assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, t:totable())
    assert.same({ 2, 2, 6, 3 }, { #t, t:rank(), t:size(), t:size(-1) })
    assert.equal(2.5, tensor(2.5):item())
    assert.same({ { 7, 21 }, { 1, 2 } }, tensor({ { 7, t:sum() }, tensor { 1, 2 } }):totable())
    assert.equal(2 ^ 53 - 1, tensor({ 2 ^ 53 - 1 }, "int64")[1])
    assert.equal(0.1, tensor(0.1, "float64"):item())
    assert.same({ 0 }, tensor({}):shape())
  end)

  it("broadcasts from the last axis", function()
    local column, row = tensor { { 10 }, { 20 } }, tensor { 1, 2, 4 }
    close(column + row, { { 11, 12, 14 }, { 21, 22, 24 } })
    close(column / row - 1, { { 9, 4, 1.5 }, { 19, 9, 4 } })
    close(1 - 2 * -row ^ 2, { 3, 9, 33 })
    close(row * { 1, 0, -1 }, { 1, 0, -4 })
    close(row:maximum(2):minimum(3), { 2, 2, 3 })
    close(row:greater(2), { 0, 0, 1 })
    close(row:expand { 2, 3 }, { { 1, 2, 4 }, { 1, 2, 4 } })
  end)

  it("reduces over one axis or all", function()
    local t = tensor { { 1, 5, 3 }, { 4, 2, 6 } }
    close(t:sum(1), { 5, 7, 9 })
    close(t:mean(-1), { 3, 4 })
    close(t:max(2), { 5, 6 })
    close(t:min(1), { 1, 2, 3 })
    assert.same({ 21, 3.5, 6, 1 }, { t:sum():item(), t:mean():item(), t:max():item(), t:min():item() })
    assert.is_false(tensor({ 1, 0 / 0, 3 }):max():is_finite())
  end)

  it("is rearranged", function()
    local t = tensor { { 1, 2, 3 }, { 4, 5, 6 } }
    close(t:select(2, 3), { 3, 6 })
    close(t:slice(2, 2, 3), { { 2, 3 }, { 5, 6 } })
    close(t:take(2, { 3, 3, 1 }), { { 3, 3, 1 }, { 6, 6, 4 } })
    close(t:transpose(), { { 1, 4 }, { 2, 5 }, { 3, 6 } })
    close(t:reshape { -1, 2 }, { { 1, 2 }, { 3, 4 }, { 5, 6 } })
    close(neap.concatenate({ t, t:slice(2, 1, 1) }, 2), { { 1, 2, 3, 1 }, { 4, 5, 6, 4 } })
    close(neap.stack({ t[1], t[2] }, 2), t:transpose())
    close(t:matmul { 1, 0, -1 }, { -2, -2 })
    assert.same({ 2, 1, 3 }, t:unsqueeze(2):shape())
    local cube = neap.randn { 2, 3, 4, 5 }
    assert.equal(cube[2][3][1][4], cube:transpose(1, 3)[1][3][2][4])
  end)

  it("is written through its index, and its copies are not", function()
    local t = neap.zeros { 2, 3 }
    local copy, slice, row = t:clone(), t:select(1, 1), t[1]
    t[1][2] = 5
    t[2] = { 1, 2, 3 }
    row[3] = 7
    assert.same({ { 0, 5, 7 }, { 1, 2, 3 } }, t:totable())
    assert.equal(5, row[2])
    assert.equal(0, copy:sum():item() + slice:sum():item())
    t[1] = t[2]
    slice[1] = 9
    assert.same({ { 1, 2, 3 }, { 1, 2, 3 } }, t:totable())
    close(t:copy(4), neap.ones { 2, 3 } * 4)
  end)

  it("is filled element by element without being copied", function()
    local t = neap.zeros { 300, 300 }
    local before = neap.memory().mallocs
    for y = 1, 300 do
      t[y][y] = y
    end
    assert.equal(before, neap.memory().mallocs)
    assert.equal(300 * 301 / 2, t:sum():item())
  end)

  it("keeps its storage while a view lives", function()
    local row = tensor({ { { 1, 2 }, { 3, 4 } } })[1][2]
    collectgarbage()
    collectgarbage()
    assert.equal(0, neap.zeros({ 4 }):sum():item())
    assert.same({ 3, 4 }, row:totable())
  end)

  it("prints its shape and the ends of long axes", function()
    assert.equal("tensor 2x2\n{{1, 2.5},\n {3, 4}}", tostring(tensor { { 1, 2.5 }, { 3, 4 } }))
    assert.equal("tensor 1000, from 0 to 0, mean 0\n{0, 0, 0, ..., 0, 0, 0}", tostring(neap.zeros { 1000 }))
  end)

  it("names what is wrong, at the caller's line", function()
    local t = neap.zeros { 2, 3 }
    local cases = {
      ["add: the shapes 2x3 and 2 do not broadcast"] = "return t + neap.zeros { 2 }",
      ["matmul: the shape 2x3 cannot multiply 2x3"] = "t:matmul(t)",
      ["reshape: the shape 2x3 cannot become 4x-1"] = "t:reshape { 4, -1 }",
      ["there is no index 0 in the shape 2x3"] = "return t[0]",
      ["select: there is no index 4 on axis 2"] = "t:select(2, 4)",
      ["slice: there is no range 2 to 4 on axis 2"] = "t:slice(2, 2, 4)",
      ["take: there is no index 0"] = "t:take(1, { 0 })",
      ["sum: there is no axis 3"] = "t:sum(3)",
      ["mean: the tensor is empty"] = "neap.zeros({ 0 }):mean()",
      ["item: the shape 2x3 is not one number"] = "t:item()",
      ["is ragged"] = "neap.tensor { { 1, 2 }, { 3 } }",
      ["must be a number, but is 'a'"] = "neap.tensor { 1, 'a' }",
      ["has named entries"] = "neap.tensor { x = 1 }",
      ["more than 8 axes"] = "local list = {}; list[1] = list; neap.tensor(list)",
      ["must be a list of sizes"] = "neap.zeros(2, 3)",
      ["must hold whole numbers"] = "neap.zeros { 2.5 }",
      ["out of memory"] = "neap.zeros { 1e6, 1e7 }",
      ["only float32 computes"] = "return t:to 'int64' + 1",
      ["cannot hold 0.5"] = "(t + 0.5):to 'int64'",
      ["the shape 2 does not fit 3"] = "t[1] = { 1, 2 }",
      ["stack: tensor 2 has shape 3"] = "neap.stack { t, t[1] }",
      ["the value before the colon must be a tensor"] = "t.sum()",
    }
    for message, code in pairs(cases) do
      local chunk = assert(load("local neap, t = ...\n" .. code, "@script.lua"))
      support.contains(raises(message, chunk, neap, t), "script.lua:2: ")
    end
  end)
end)

describe("random numbers", function()
  it("repeat with their seed, math.random's too", function()
    local function draw(seed)
      neap.seed(seed)
      return { neap.randn({ 3 }):totable(), neap.rand({ 3 }):totable(), math.random() }
    end
    assert.same(draw(5), draw(5))
    for i, value in ipairs(draw(5)) do
      assert.not_same(value, draw(6)[i])
    end
  end)

  it("have their distributions' moments, and no correlation between neighbours", function()
    neap.seed(1)
    local n = 1e6
    local normal, uniform = neap.randn { n }, neap.rand { n }
    local function near(values, expected, deviation)
      close(values:mean(), expected, 4 * deviation / math.sqrt(n))
    end
    near(normal, 0, 1)
    near(normal ^ 2, 1, math.sqrt(2))
    near(normal ^ 4, 3, math.sqrt(96))
    near(normal:slice(1, 2, n) * normal:slice(1, 1, n - 1), 0, 1)
    near(uniform, 1 / 2, math.sqrt(1 / 12))
    near((uniform:slice(1, 2, n) - 0.5) * (uniform:slice(1, 1, n - 1) - 0.5), 0, 1 / 12)
    local dice = neap.randint({ n }, 1, 6):to "float32"
    near(dice, 3.5, math.sqrt(35 / 12))
    assert.same({ 1, 6 }, { dice:min():item(), dice:max():item() })
  end)
end)
