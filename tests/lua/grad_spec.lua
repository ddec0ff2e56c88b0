local neap = require "neap"
local support = require "support"

local close, raises, tensor = support.close, support.raises, neap.tensor

describe("neap.grad", function()
  it("gives the value, and a gradient shaped like each variable", function()
    local x, nested = tensor { 1, 2 }, { a = tensor(3), list = { tensor { 4, 5 }, tensor { 6 } }, label = "kept out" }
    local value, dx, dnested = neap.grad(function(u, v)
      return (u * u * v.a + v.list[1]):sum()
    end, x, nested)
    assert.equal(24, value:item())
    close(dx, { 6, 12 })
    close(dnested.a, 5)
    close(dnested.list[1], { 1, 1 })
    close(dnested.list[2], { 0 })
  end)

  it("reaches variables through upvalues, entries and lists", function()
    local x = tensor { { 1, 2 }, { 3, 4 } }
    local row = x[2]
    local _, dx = neap.grad(function()
      return tensor({ 5, (x[1] * row):sum() }):sum()
    end, x)
    close(dx, { { 3, 4 }, { 1, 2 } })
    local _, drow, dwhole = neap.grad(function(r, whole)
      return (r * r):sum() + whole:sum()
    end, row, x)
    close(drow, { 6, 8 })
    close(dwhole, { { 1, 1 }, { 1, 1 } })
  end)

  it("gives partial derivatives for a tensor passed twice", function()
    local x = tensor(3)
    local _, da, db = neap.grad(function(a, b)
      return a * b ^ 2
    end, x, x)
    assert.same({ 9, 18 }, { da:item(), db:item() })
  end)

  it("differentiates extremes, and shares between ties", function()
    neap.seed(1)
    local spaced = tensor { { 1, 5, 3 }, { 4, 2, 6 } }
    for _, name in ipairs { "max", "min" } do
      for _, axis in ipairs { false, 1, 2 } do
        support.check_gradient(function(x)
          return x[name](x, axis or nil)
        end, { spaced })
      end
    end
    close(select(2, neap.grad(spaced.max, tensor { 2, 1, 2 })), { 0.5, 0, 0.5 })
  end)

  it("differentiates views and stretches", function()
    neap.seed(2)
    support.check_gradient(function(x)
      return x:reshape({ 3, 2 }):unsqueeze(2):expand { 2, 3, 4, 2 } * x:clone():sum() + x:relu():sum()
    end, { tensor { 1, -2, 3, -1, 2, 0.5 } })
  end)

  it("stops at detach, and leaves its variables as constants", function()
    local x = tensor { 2 }
    local kept
    local _, dx = neap.grad(function()
      kept = x * 3
      return (kept * x:detach()):sum() * x:detach():item()
    end, x)
    close(dx, { 12 })
    assert.equal(6, kept[1])
    x[1] = 5
    close(
      select(
        2,
        neap.grad(function()
          return (x * kept):sum()
        end, x)
      ),
      { 6 }
    )
  end)

  it("uses the values of the time, though a constant is overwritten later", function()
    local constant = tensor { 3 }
    local _, dx = neap.grad(function(x)
      local y = x * constant
      constant[1] = 100
      return y:sum()
    end, tensor { 1 })
    close(dx, { 3 })
  end)

  it("nests, and the outer gradient passes through the inner value", function()
    local _, dx = neap.grad(function(x)
      local value, dy = neap.grad(function(y)
        return x * x * y
      end, x * 2)
      assert.equal(9, dy:detach():item())
      return value
    end, tensor(3))
    assert.equal(54, dx:item())
  end)

  it("never gives a silently wrong gradient", function()
    local function refuses(message, fn)
      raises(message, neap.grad, fn, tensor { 1, 2 })
    end
    refuses(":select(axis, i)", function(x)
      return x:sum() * x[1]
    end)
    refuses(":detach()", function(x)
      return x:sum():item()
    end)
    refuses("totable: the tensor depends on the variables", function(x)
      return x:totable()
    end)
    refuses("copy: the tensor depends on the variables", function(x)
      return neap.zeros({ 2 }):copy(x):sum()
    end)
    refuses("cannot be changed in place", function(x)
      x[1] = 0
    end)
    refuses("a gradient cannot flow through float64", function(x)
      return x:to "float64"
    end)
    refuses("a gradient cannot be differentiated", function(x)
      return select(2, neap.grad(x.sum, x * x)):sum()
    end)
    refuses("must be a tensor of one number, but is a tensor of shape 2", function(x)
      return x
    end)
    refuses("must be a tensor of one number, but is 3", function()
      return 3
    end)
    raises("variable 1 must hold tensors, but is 3", neap.grad, print, 3)
    -- None of those errors leaves a tape open.
    assert.is_false(require("neap.native.tape").is_recording())
  end)

  it("names the line of a call in a return statement", function()
    local loss = assert(load("local x, mse = ...\nreturn function()\n\nreturn mse(x, x:sum())\nend", "@train.lua"))
    local x = tensor { 1, 2 }
    raises("train.lua:4: neap.nn.mse: the shapes differ", neap.grad, loss(x, neap.nn.mse), x)
  end)
end)
