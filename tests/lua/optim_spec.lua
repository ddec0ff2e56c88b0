local neap = require "neap"
local support = require "support"

local optim, close, raises, tensor = neap.optim, support.close, support.raises, neap.tensor

-- Where a point ends after some steps down a constant gradient.
local function descend(make, settings, gradient, steps)
  local x = tensor { 1, 1 }
  local opt = make({ x }, settings)
  for _ = 1, steps do
    opt:step(function()
      return (x * gradient):sum()
    end)
  end
  return x
end

describe("an optimizer", function()
  it("follows its closed form on a constant gradient", function()
    close(descend(optim.sgd, { lr = 0.1 }, { 3, -4 }, 2), { 0.4, 1.8 })
    close(descend(optim.sgd, { lr = 0.1, momentum = 0.5 }, { 3, -4 }, 3), { 1 - 0.3 * 4.25, 1 + 0.4 * 4.25 })
    close(descend(optim.sgd, { lr = 1, clip = 0.5 }, { 3, -4 }, 1), { 0.7, 1.4 })
    close(descend(optim.adam, { lr = 0.1 }, { 300, -0.04 }, 5), { 0.5, 1.5 }, 1e-5)
    close(descend(optim.adamw, { lr = 0.1, weight_decay = 1 }, { 0, 0 }, 2), { 0.81, 0.81 })
    close(descend(optim.sgd, { lr = optim.step_decay { lr = 1, factor = 0.5 } }, { 1, 0 }, 3), { -0.75, 1 })
  end)

  it("fits a line, and returns the loss as a number", function()
    neap.seed(1)
    local line, x = neap.nn.linear(2, 1), neap.randn { 64, 2 }
    local y = x:matmul { { 2 }, { -3 } } + 0.5
    local opt, loss = optim.adam(line:parameters(), { lr = optim.one_cycle { lr = 0.2, steps = 300 } }), nil
    for _ = 1, 300 do
      loss = opt:step(function()
        return neap.nn.mse(line(x), y)
      end)
    end
    assert.equal("userdata", type(opt))
    assert.is_true(loss < 1e-6)
    close(line.weight, { { 2 }, { -3 } }, 1e-3)
    close(line.bias, { 0.5 }, 1e-3)
  end)

  it("is Adam for a vector, and far quicker where a layer's inputs are nearly equal, if it is SOAP", function()
    close(descend(optim.soap, { lr = 0.1 }, { 300, -0.04 }, 5), { 0.5, 1.5 }, 1e-5)
    neap.seed(1)
    local x, answer = neap.randn { 256, 1 } + neap.randn { 256, 8 } * 0.01, neap.randn { 8, 3 }
    local function miss(make)
      local weight = neap.zeros { 8, 3 }
      local opt = make({ weight }, { lr = optim.one_cycle { lr = 0.1, steps = 200 } })
      for _ = 1, 200 do
        opt:step(function()
          return neap.nn.mse(x:matmul(weight), x:matmul(answer))
        end)
      end
      return support.largest(weight - answer)
    end
    assert.is_true(miss(optim.adam) > 0.5)
    assert.is_true(miss(optim.soap) < 0.01)
  end)

  it("shrinks a matrix directly, if it is SOAP", function()
    local weight = neap.ones { 2, 2 }
    optim.soap({ weight }, { lr = 0.1, weight_decay = 1 }):step(function()
      return (weight * 0):sum()
    end)
    close(weight, neap.ones { 2, 2 } * 0.9)
  end)

  it("changes no copy of a parameter", function()
    local x = tensor { 1 }
    local copy = x:clone()
    optim.sgd({ x, x }, { lr = 1 }):step(function()
      return x:sum()
    end)
    assert.same({ 0, 1 }, { x[1], copy[1] })
  end)

  it("stops at NaN, with the parameters as they were", function()
    local x = tensor { 0, 1 }
    local opt = optim.adam { x }
    raises("the loss is NaN at step 1", opt.step, opt, function()
      return (x - 1):sqrt():sum()
    end)
    raises("the gradient of parameter 1 is NaN or infinite at step 1", opt.step, opt, function()
      return x:sqrt():sum()
    end)
    raises("the loss depends on no parameter", opt.step, opt, function()
      return tensor(1)
    end)
    assert.same({ 0, 1 }, x:totable())
  end)

  it("names a wrong option", function()
    raises("unknown option 'rl' (did you mean 'lr'?)", optim.adam, { tensor { 1 } }, { rl = 1 })
    raises("'lr' must be a number of at least 0", optim.sgd, { tensor { 1 } }, { lr = -1 })
    raises("the parameters must hold tensors", optim.adam, {})
  end)
end)

describe("a schedule", function()
  it("passes through its stated rates", function()
    local cosine, cycle = optim.cosine { lr = 3, steps = 10, final = 1 }, optim.one_cycle { lr = 25, steps = 10 }
    close({ cosine(1), cosine(6), cosine(11), cosine(99) }, { 3, 2, 1, 1 })
    close({ cycle(1), cycle(2), cycle(3), cycle(10) }, { 1, 13, 25, 1e-4 })
  end)
end)
