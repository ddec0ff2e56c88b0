local neap = require "neap"
local support = require "support"
local tree = require "neap.tree"

local nn, close, raises, tensor = neap.nn, support.close, support.raises, neap.tensor

-- Checks a layer's gradient for its input and for each parameter.
local function check_layer(layer, shape)
  local parameters = layer:parameters()
  local x, weights = neap.randn(shape), nil
  x = x + x:greater(0) * 0.4 - 0.2 -- away from the kinks of rectifiers
  local function output(input)
    neap.seed(3) -- the same dropout each time
    local y = layer(input)
    weights = weights or neap.randn(y:shape())
    return y * weights
  end
  local _, dx, gradients = neap.grad(function()
    return output(x):sum()
  end, x, { x, unpack(parameters) })
  close(dx, gradients[1], 0)
  for i, variable in ipairs { x, unpack(parameters) } do
    local original, direction = variable:clone(), neap.rand(variable:shape()) * 2 - 1
    local function moved(by)
      variable:copy(original + direction * by)
      return output(x)
    end
    local measured = (moved(1e-2) - moved(-1e-2)):sum() / 2e-2
    variable:copy(original)
    local size = (gradients[i] ^ 2):sum():sqrt():item()
    assert(size > 0, "no gradient")
    close((gradients[i] * direction):sum(), measured, 3e-3 * size)
  end
end

describe("each layer's gradient matches differences:", function()
  local plane, space = { 2, 6, 5, 3 }, { 2, 4, 3, 5, 3 }
  local cases = {
    { "nn.gru(2, 3)", { 4, 5 } },
    { "nn.linear(3, 4)", plane },
    { "nn.linear(3, 4, { bias = false })", { 3 } },
    { "nn.conv2d(3, 4)", plane },
    { "nn.conv2d(16, 16)", { 2, 9, 8, 16 } },
    { "nn.conv2d(3, 4, { kernel = 5, stride = 2 })", plane },
    { "nn.conv3d(3, 2, { stride = 2 })", space },
    { "nn.sequential { nn.upsample(2), nn.conv2d(3, 2), nn.tanh(), nn.flatten(), nn.linear(240, 2) }", plane },
    { "nn.upsample(3, { mode = 'linear' })", space },
    { "nn.batch_norm(3)", plane },
    { "nn.batch_norm(3):eval()", plane },
    { "nn.dropout(0.3)", plane },
    { "nn.curl()", space },
    { "nn.curl { location = 'cell' }", { 2, 6, 5, 1 } },
    { "nn.residual { nn.conv2d(3, 3), nn.silu() }", plane },
    { "nn.concatenate { nn.linear(3, 2), nn.gelu() }", plane },
    { "nn.reshape { 3, -1 }", plane },
    { "nn.relu()", plane },
    { "nn.leaky_relu(0.2)", plane },
    { "nn.elu()", plane },
    { "nn.sigmoid()", plane },
    { "nn.softplus()", plane },
  }
  for _, case in ipairs(cases) do
    it(case[1], function()
      neap.seed(1)
      check_layer(assert(load("local nn = ...; return " .. case[1]))(nn), case[2])
    end)
  end
end)

describe("a loss", function()
  local a, b = tensor({ { 0, 1, 3 }, { 6, 10, 15 } }):reshape { 1, 2, 3, 1 }, neap.zeros { 1, 2, 3, 1 } - 1

  it("has its defined value", function()
    close(nn.l1(a, b), 41 / 6)
    close(nn.mse(a, b), (1 + 4 + 16 + 49 + 121 + 256) / 6, 1e-5)
    close(nn.gradient_loss(a, b), (1 + 2 + 4 + 5 + 6 + 9 + 12) / 7)
  end)

  it("has the gradient that differences give", function()
    neap.seed(1)
    for _, loss in ipairs { nn.l1, nn.mse, nn.gradient_loss } do
      support.check_gradient(loss, { a, b }, { step = 0.1 })
    end
  end)

  it("refuses to broadcast", function()
    raises("neap.nn.mse: the shapes differ", nn.mse, neap.zeros { 4, 1 }, neap.zeros { 4 })
  end)
end)

describe("the curl", function()
  it("of a linear stream function is a uniform flow, up to the border", function()
    local psi = (tensor { { 0 }, { 2 }, { 4 }, { 6 } } + tensor { 0, 3, 6 }):reshape { 1, 4, 3, 1 }
    for _, location in ipairs { "face", "cell" } do
      close(nn.curl { location = location }(psi), tensor({ 2, -3 }):expand { 1, 4, 3, 2 })
    end
  end)

  it("has no divergence", function()
    neap.seed(1)
    for _, shape in ipairs { { 2, 7, 6, 1 }, { 2, 5, 7, 6, 3 } } do
      for location, behind in pairs { face = 0, cell = 1 } do
        local velocity, divergence = nn.curl { location = location }(neap.randn(shape)), 0
        local function part(component, shift)
          local values = velocity:select(-1, component)
          for axis = 2, #shape - 1 do
            local moved = axis == #shape - component and shift or 0
            values = values:slice(axis, 1 + behind + moved, shape[axis] - 1 + moved)
          end
          return values
        end
        for component = 1, #shape - 2 do
          divergence = part(component, 1) - part(component, -behind) + divergence
        end
        assert.is_true(velocity:abs():mean():item() > 0.3)
        close(divergence:abs():max(), 0, 5e-6)
      end
    end
  end)
end)

describe("a layer", function()
  it("is a userdata with ordered parameters, shared ones once", function()
    local shared = nn.linear(3, 3)
    local net = nn.sequential { nn.conv2d(2, 3), shared, nn.batch_norm(3), shared }
    local shapes = {}
    for i, parameter in ipairs(net:parameters()) do
      shapes[i] = table.concat(parameter:shape(), "x")
    end
    assert.equal("userdata", type(net))
    assert.same({ "3x3x2x3", "3", "3x3", "3", "3", "3" }, shapes)
    assert.equal(shared.weight, net[2].weight)
    support.contains(tostring(net), "  conv2d(2, 3, kernel 3, stride 1)")
  end)

  it("gives the same in a fused sequence as on its own", function()
    neap.seed(1)
    local layers = { nn.upsample(2), nn.conv2d(16, 16), nn.leaky_relu(0.2), nn.conv2d(16, 2), nn.relu() }
    local x = neap.randn { 2, 5, 6, 16 }
    local fused = nn.sequential(layers)(x)
    for _, layer in ipairs(layers) do
      x = layer(x)
    end
    close(fused, x, 5e-5)
  end)

  it("interpolates between cell centres", function()
    local line = tensor({ 0, 4, 12 }):reshape { 1, 1, 3, 1 }
    close(nn.upsample(2, { mode = "linear" })(line)[1][2]:reshape { 6 }, { 0, 1, 3, 6, 10, 12 })
    close(nn.upsample(2)(line)[1][2]:reshape { 6 }, { 0, 0, 4, 4, 12, 12 })
  end)

  it("drops and tracks statistics in training alone", function()
    neap.seed(1)
    local dropout, norm, ones = nn.dropout(0.25), nn.batch_norm(1, { momentum = 0.5 }), neap.ones { 1e5 }
    close(dropout(ones):mean(), 1, 0.01)
    close(dropout(ones):greater(0):mean(), 0.75, 0.01)
    local first, second = dropout(ones), dropout(ones)
    close((first * second):mean(), 1, 0.02) -- independent between calls,
    close((first:slice(1, 2, 1e5) * first:slice(1, 1, 1e5 - 1)):mean(), 1, 0.02) -- and between neighbours
    assert.is_true(dropout:eval()(ones):equals(ones))
    close(norm(tensor { { 1001 }, { 1003 } }), { { -1 }, { 1 } }, 1e-4)
    close(norm:eval()(tensor { { 501 + math.sqrt(1.5) } }), { { 1 } }, 1e-4)
  end)

  it("rounds only the gradients in bfloat16, and only where the processor has it", function()
    local net, x = nn.sequential { nn.residual { nn.conv2d(16, 16), nn.tanh() } }, neap.randn { 2, 8, 8, 16 }
    local function solve(precision)
      return neap.grad(function(input)
        return net:precision(precision)(input):sum()
      end, x)
    end
    local rough_sum, rough = solve "bfloat16"
    local sum, exact = solve "float32"
    assert.is_true(rough_sum:equals(sum))
    assert.equal(support.has_bfloat16(), not rough:equals(exact))
    assert.is_true(nn.mse(rough, exact):item() < 0.04 ^ 2 * (exact * exact):mean():item())
    raises("the precision cannot be 'float16'", net.precision, net, "float16")
  end)

  it("keeps to float32 where oneDNN is held below bfloat16", function()
    local code = [[
      local net, x = neap.nn.conv2d(32, 32, { kernel = 5 }), neap.randn { 1, 6, 6, 32 }
      local function gradient(precision)
        return select(2, neap.grad(function(input) return net:precision(precision)(input):sum() end, x))
      end
      assert(gradient("bfloat16"):equals(gradient "float32"))]]
    for _, isa in ipairs { "AVX2", "AVX512_CORE" } do
      local command = ("ONEDNN_MAX_CPU_ISA=%s %s -e %s"):format(
        isa,
        support.quote(support.program),
        support.quote(code)
      )
      local status, _, problem = support.shell(command)
      assert.equal(0, status, problem)
    end
  end)

  it("takes saved weights only if they all match", function()
    local function network()
      return nn.sequential { nn.linear(2, 3), nn.batch_norm(3) }
    end
    local path, first, second = support.folder() .. "/net.h5", network(), network()
    first(neap.randn { 8, 2 })
    neap.save(path, { net = first })
    local saved, x = neap.load(path).net, neap.randn { 4, 2 }
    second:load(saved)
    assert.is_true(second:eval()(x):equals(first:eval()(x)))
    raises(
      "'1/weight' has shape 2x3, where 2x4 is needed",
      second.load,
      nn.sequential { nn.linear(2, 4, { bias = false }) },
      saved
    )
    raises("'2/bias' has no place to go", second.load, nn.sequential { nn.linear(2, 3) }, saved)
    saved[2].variance = nil
    local before = tree.flatten(second)["1/weight"]:copy(0)
    raises("'2/variance' is missing", second.load, second, saved)
    assert.equal(0, before:abs():sum():item())
  end)

  it("names what is wrong", function()
    raises(
      "conv2d: the input has 3 channels (shape 8x6x4x3), but the layer takes 2",
      nn.conv2d(2, 4),
      neap.zeros { 8, 6, 4, 3 }
    )
    raises("linear: the input has 3 channels (shape 5x3), but the layer takes 2", nn.linear(2, 4), neap.zeros { 5, 3 })
    raises("unknown option 'strides' (did you mean 'stride'?)", nn.conv2d, 2, 4, { strides = 2 })
    raises("the number of outputs must be a whole number of at least 1", nn.linear, 2)
    raises("entry 2 must be a layer or a function", nn.sequential, { nn.tanh(), nil, nn.tanh() })
    raises("residual: the layers turn", nn.residual { nn.linear(2, 1) }, neap.zeros { 5, 2 })
    raises("training needs two samples", nn.batch_norm(2), neap.zeros { 1, 2 })
    raises("curl: the input has shape 1x4x4x2", nn.curl(), neap.zeros { 1, 4, 4, 2 })
    raises("the input must be a tensor", nn.tanh(), { 1, 2 })
  end)
end)

describe("nn.warp", function()
  it("moves a quadratic exactly, in 2D and 3D, and holds the outermost cells beyond the grid", function()
    local range = require("neap.world_model.axes").range
    local x, y, z = range(9):reshape { 9, 1 }, range(8):reshape { 8, 1, 1 }, range(7):reshape { 7, 1, 1, 1 }
    local function quadratic(dx, dy, dz)
      return (((x - dx) * (y - dy) + (x - dx) ^ 2 + (z - dz) ^ 2 * (y - dy)) * (range(11) + 1) / 100):unsqueeze(1)
    end
    local function inside(values)
      return values:slice(-2, 4, 6):slice(-3, 3, 5)
    end
    local moved = nn.warp(quadratic(0, 0, 0), tensor({ 1.3, -0.6, 0.25 }):expand { 1, 7, 8, 9, 3 })
    close(inside(moved):slice(2, 3, 5), inside(quadratic(1.3, -0.6, 0.25)):slice(2, 3, 5), 1e-4)
    local plane = quadratic(0, 0, 0):select(2, 3)
    moved = nn.warp(plane, tensor({ 1.3, -0.6 }):expand { 1, 8, 9, 2 })
    close(inside(moved), inside(quadratic(1.3, -0.6, 0):select(2, 3)), 1e-4)
    moved = nn.warp(plane, tensor({ -1e30, 20 }):expand { 1, 8, 9, 2 })
    close(moved, plane[1][1][9]:expand(plane:shape()), 1e-6)
    assert.is_true(nn.warp(plane, neap.zeros { 1, 8, 9, 2 } / 0):is_nan():all())
    raises("needs 1x8x9x2", nn.warp, plane, neap.zeros { 1, 8, 9, 3 })
  end)
end)

describe("tensor:svd", function()
  it("finds known singular values, and orthonormal vectors that rebuild the matrix", function()
    local matrix = tensor { { 3, 2, 2 }, { 2, 3, -2 } }
    for _, given in ipairs { matrix, matrix:transpose() } do
      local left, values, right = given:svd()
      close(values, tensor { 5, 3 }, 1e-6)
      close((left * values):matmul(right), given, 1e-5)
      close(left:transpose():matmul(left), tensor { { 1, 0 }, { 0, 1 } }, 1e-6)
      close(right:matmul(right:transpose()), tensor { { 1, 0 }, { 0, 1 } }, 1e-6)
    end
    raises("holds NaN", matrix.svd, matrix / 0)
    raises("must be a matrix", matrix.svd, neap.zeros { 0, 2 })
    raises("svd", neap.grad, function(m)
      return select(2, m:svd()):sum()
    end, matrix)
  end)
end)
